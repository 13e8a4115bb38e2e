#!/usr/bin/env bash
# Installs the committed project as users do, in clean venvs outside the checkout, and uses it there.
#
#   scripts/check_install.sh           from a wheel, without torch
#   scripts/check_install.sh all       also from a git URL on $NEWER_PYTHON, with [train], and the
#                                      tests on the lowest versions that pyproject.toml allows
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Researchers' own repositories often have folders with the names that ours has.
mkdir -p "$scratch"/lab/{agents,training}
echo 'raise ImportError("the wrong package")' | tee "$scratch"/lab/{agents,training}/__init__.py > /dev/null
cd "$scratch/lab"

install() {  # PYTHON NAME PIP-ARGUMENTS...
    "$1" -m venv "$scratch/$2"
    bin="$scratch/$2/bin"
    "$bin/pip" install --quiet "${@:3}"
}

check_base() {
    "$bin/python" -c 'import importlib.util as u; assert not u.find_spec("torch")'
    "$bin/spades" eval pretrained heuristic --games 200 --seed 1 --json |
        "$bin/python" -c 'import json, sys; assert json.load(sys.stdin)["win_rate"] > 0.6'
    "$bin/spades" play --seed 1 <<< $'3\nhint' > /dev/null
    refusal=$("$bin/spades" train 2>&1) && exit 1
    grep -F '[train]' <<< "$refusal"
}

git clone --quiet "$project" "$scratch/clone"
install python3 wheel --upgrade pip
"$bin/pip" wheel --quiet --no-deps --wheel-dir "$scratch" "$scratch/clone"
wheel=$(echo "$scratch"/*.whl)
"$bin/pip" install --quiet "$wheel"
check_base
[ "${1:-}" = all ] || exit 0

"$bin/pip" install --quiet -c "$project/constraints.txt" "$wheel[train]"
"$bin/spades" train --minutes 0.2 --out run
"$bin/spades" eval run random --games 20

install "${NEWER_PYTHON:-python3.13}" git "git+file://$project"
check_base

cd "$scratch/clone"
sed -n '/^dependencies/,/^]/s/ *"\(.*\)>=\([^,]*\).*",/\1==\2/p' pyproject.toml > "$scratch/lowest.txt"
grep '^torch==' constraints.txt >> "$scratch/lowest.txt"
install python3 lowest -c "$scratch/lowest.txt" -e ".[dev]"
"$bin/pytest" -q
