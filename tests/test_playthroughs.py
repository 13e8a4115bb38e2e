"""The readable games in tests/playthroughs are what the engine plays today."""

import runpy
from pathlib import Path

import pytest

from spades_env.rules import PRESETS

SCRIPT = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "playthroughs.py"))


@pytest.mark.parametrize("preset", PRESETS)
def test_a_playthrough_is_unchanged(preset):
    saved = (SCRIPT["FOLDER"] / f"{preset}.txt").read_text(encoding="utf-8")
    assert SCRIPT["playthrough"](preset) == saved, "If the change is meant: python scripts/playthroughs.py"
