"""Imports point one way, and only training pays for torch."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["spades_env", "agents/spades_agents", "training/spades_training", "cli/spades_cli"]
NAMES = [Path(layer).name for layer in LAYERS]
HEAVY = {"torch", "stable_baselines3", "sb3_contrib", "tensorboard"}


def imports(folder):
    for source in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((source.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield source.name, node.module


@pytest.mark.parametrize("level", range(len(LAYERS)))
def test_a_package_imports_nothing_from_those_built_on_it(level):
    banned = set(NAMES[level + 1 :]) | (set() if NAMES[level] == "spades_training" else HEAVY)
    found = list(imports(LAYERS[level]))
    assert found
    assert [pair for pair in found if pair[1].split(".")[0] in banned] == []


def test_the_engine_imports_only_what_the_game_is():
    allowed = ("engine", "cards", "rules", "errors")
    own = [pair for pair in imports("spades_env/engine") if pair[1].startswith("spades_env.")]
    assert [pair for pair in own if pair[1].split(".")[1] not in allowed] == []


def loaded_by(code):
    report = f"import sys\ntry:\n {code}\nfinally:\n print(*sys.modules, file=sys.stderr)"
    return set(subprocess.run([sys.executable, "-c", report], capture_output=True, check=True).stderr.split())


def test_help_imports_nothing_slow():
    modules = loaded_by("from spades_cli.main import main; sys.argv = ['spades', '--help']; main()")
    assert b"typer" in modules
    assert not modules & {b"numba", b"numpy", b"torch", b"pydantic"}


def test_evaluating_a_network_needs_no_torch():
    modules = loaded_by("from spades_agents.arena import evaluate; evaluate('pretrained', 'greedy', games=2)")
    assert b"numba" in modules
    assert b"torch" not in modules
