#!/usr/bin/env bash
# Runs the base install on an emulated 64-bit ARM processor. Seeded games must have the same checksum
# as on this machine, and `pretrained` must beat `heuristic`.
#
# It needs Debian 12 or later with qemu-user, and the project installed in $VENV (default: .venv).
# It needs no root and changes nothing on the machine: Debian's arm64 Python and the aarch64 wheels are
# unpacked in a temporary folder. Compiling under emulation takes several minutes.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
cd "$project"
native=$(cd "${VENV:-.venv}/bin" && pwd)/python
command -v qemu-aarch64 > /dev/null || { echo "Install qemu-user first." >&2; exit 1; }

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
mkdir -p apt/lists/partial apt/archives/partial root
touch apt/status

# The machine's own package sources, with a separate state in which nothing is installed yet.
arm_apt() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)" \
        -o Dir::State="$scratch/apt" -o Dir::State::status="$scratch/apt/status" \
        -o Dir::Cache="$scratch/apt" "$@"
}
arm_apt update
arm_apt install --download-only --no-install-recommends python3 libstdc++6
for package in apt/archives/*.deb; do
    dpkg-deb --extract "$package" root
done
[ -e root/lib ] || ln -s usr/lib root/lib

arm_python() {
    PYTHONPATH="$scratch/site:$project/benchmarks" OPENBLAS_NUM_THREADS=1 \
        qemu-aarch64 -cpu neoverse-n1 -L "$scratch/root" "$scratch/root/usr/bin/python3" -s "$@"
}

read -r machine version glibc < <(
    arm_python -c 'import platform as p; print(p.machine(), p.python_version(), p.libc_ver()[1])'
)
echo "Python $version on $machine"
[ "$machine" = aarch64 ]
mapfile -t platforms < <(seq -f '--platform=manylinux_2_%g_aarch64' 17 "${glibc#2.}")
"$native" -m pip wheel --quiet --no-deps "$project"
"$native" -m pip install --quiet --target site --only-binary :all: --python-version "$version" \
    --platform manylinux2014_aarch64 "${platforms[@]}" -c "$project/constraints.txt" ./*.whl

checksum='from checksum import checksum; print(checksum())'
expected=$(PYTHONPATH="$project/benchmarks" "$native" -c "$checksum")
emulated=$(arm_python -c "$checksum")
echo "Checksum: $emulated on aarch64, $expected on $(uname -m)"
[ "$emulated" = "$expected" ]

arm_python site/bin/spades eval pretrained heuristic --games 100 --seed 1 --json | "$native" -c '
import json, sys
rate = json.load(sys.stdin)["win_rate"]
print(f"On aarch64, pretrained wins {rate:.0%} of 100 games against heuristic.")
assert rate > 0.6'
