#!/usr/bin/env bash
# Installs the committed project as users do, in clean venvs outside the checkout, and uses it there.
#
#   scripts/check_install.sh                     the base install with pip, from a wheel and from a git URL
#   scripts/check_install.sh newest [EXTRA...]   each extra alone, on the newest versions allowed
#   scripts/check_install.sh lowest [EXTRA...]   each extra alone, on the lowest versions allowed
#
# With no EXTRA it takes all of them, and `base`, which stands for none. tests/main_jobs.py has each one's job.
# PYTHON chooses the interpreter. uv installs the extras: UV_TORCH_BACKEND=cpu spares it the CUDA builds of torch.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
mode=${1:-pip}
[[ $mode =~ ^(pip|newest|lowest)$ ]] || { echo "Usage: $0 [newest|lowest [EXTRA...]]" >&2; exit 2; }

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
clone=$scratch/clone tools=$scratch/tools/bin python=$scratch/venv/bin/python
# Every venv has the same path, so that they share compiled code.
export NUMBA_CACHE_DIR=${NUMBA_CACHE_DIR:-$scratch/kernels}
export PYTHONPYCACHEPREFIX=${PYTHONPYCACHEPREFIX:-$scratch/bytecode}
unset PYTHONPATH PYTHONDONTWRITEBYTECODE

git clone --quiet "$project" "$clone"
"${PYTHON:-python3}" -m venv "$scratch/tools"
"$tools/pip" install --quiet --no-compile uv
"$tools/uv" build --quiet --python "$tools/python" --out-dir "$scratch" "$clone"  # by way of the sdist
wheel=$(echo "$scratch"/*.whl)

# The wheel must hold every file of the packages, such as weights and templates.
diff <(git -C "$clone" ls-files | sed -En 's#^((agents|training|cli)/)?(spades_[a-z]+/)#\3#p' | sort) \
    <("$tools/python" -m zipfile --list "$wheel" | awk 'NR > 1 && $1 !~ /dist-info/ { print $1 }' | sort)

new_venv() {
    rm -rf "$scratch"/{venv,lab}
    "$tools/python" -m venv --without-pip "$scratch/venv"
    # Researchers' own repositories often have folders with the names that ours has.
    mkdir -p "$scratch"/lab/{agents,training}
    echo 'raise ImportError("the wrong package")' | tee "$scratch"/lab/{agents,training}/__init__.py > /dev/null
}

run_job() {
    (cd "$scratch/lab" && "$python" "$clone/tests/main_jobs.py" "$1")
}

uv_install() {
    "$tools/uv" pip install --quiet --python "$python" "$@"
}

install_newest() {
    grep '^torch==' "$clone/constraints.txt" > "$scratch/torch.txt"  # a download of gigabytes that is likely cached
    uv_install --constraints "$scratch/torch.txt" "${wheel}[${1#base}]"
}

install_lowest() {
    local extra=(--extra "$1")
    [ "$1" != base ] || extra=()
    uv_install --resolution lowest-direct --requirements "$clone/pyproject.toml" "${extra[@]}" &&
        uv_install --no-deps "$wheel" &&
        "$tools/uv" pip tree --quiet --python "$python" --depth 1 --package spades-env
}

if [ "$mode" = pip ]; then
    for source in "$wheel" "git+file://$clone"; do
        echo "== $source"
        new_venv
        "$tools/pip" --python "$python" install --quiet --no-compile "$source"
        run_job base
    done
    exit
fi

extras=("${@:2}") failed=()
[ $# -gt 1 ] || read -ra extras < <("$tools/python" "$clone/tests/main_jobs.py")
for extra in "${extras[@]}"; do
    echo "== $extra, on the $mode versions"
    new_venv
    { "install_$mode" "$extra" && run_job "$extra"; } || failed+=("$extra")
done
[ ${#failed[@]} = 0 ] || { echo "Failed: ${failed[*]}" >&2; exit 1; }
