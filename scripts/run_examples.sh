#!/usr/bin/env bash
# Runs every example that needs a learning library, briefly, and fails unless each one learns.
# The active venv needs the `examples` extra, which `make examples` sees to. It installs RLlib into .venv-rllib.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${VIRTUAL_ENV:?Activate a venv first.}"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MINARI_DATASETS_PATH="$scratch"

# learns PYTHON EXAMPLE ARGUMENTS...: the trained margin's interval must lie above the untrained one's.
learns() {
    echo "== $2"
    "$1" "examples/$2.py" "${@:3}" | tee "$scratch/output"
    awk -F '[()]| to ' '/^untrained:/ { before = $3 } /^trained:/ { after = $2 }
        END { exit !(before != "" && after != "" && after + 0 > before + 0) }' "$scratch/output" ||
        { echo "$2 did not learn." >&2; exit 1; }
}

# converges EXAMPLE ARGUMENTS...: training must at least halve the exploitability.
converges() {
    echo "== $1"
    python "examples/$1.py" "${@:2}" | tee "$scratch/output"
    awk '/^untrained:/ { before = $3 } /^trained:/ { after = $3 }
        END { exit !(after != "" && 2 * after < before + 0) }' "$scratch/output" ||
        { echo "$1 did not converge." >&2; exit 1; }
}

[ -x .venv-rllib/bin/pip ] || python -m venv .venv-rllib
grep -v '^gymnasium==' constraints.txt > "$scratch/constraints.txt"  # RLlib pins its own
.venv-rllib/bin/pip install --quiet --no-compile -c "$scratch/constraints.txt" -e . torch "ray[rllib]==2.61.0"

echo "== quickstart.ipynb"
(cd "$scratch" && IPYTHONDIR="$scratch" ipython --no-banner -c "%run '$OLDPWD/examples/quickstart.ipynb'") | tee "$scratch/output"
grep -q '^against greedy: decided win' "$scratch/output" || { echo "The notebook did not learn." >&2; exit 1; }

converges openspiel_cfr 5
converges openspiel_nfsp 20000
python examples/openspiel_ismcts.py 20
learns python maskable_ppo 100000
learns python selfplay_ppo 100000
learns python torchrl_ppo 100000
learns python tianshou_ppo 100000
spades dataset spades/heuristic-v0 heuristic --episodes 100 --seed 1 --episode hand --encoding relative
learns python minari_cloning spades/heuristic-v0
learns python rollout_targets 300
learns python tree_search 60
python examples/optuna_pruning.py "$scratch/sweep" 3 16384 | grep '^best:'
python examples/mlflow_tracking.py "$scratch/tracked" 16384 | grep '^16,384 steps'
python examples/psro.py "$scratch/psro" 1 100000 | grep response-0
learns .venv-rllib/bin/python rllib_ppo 4000
