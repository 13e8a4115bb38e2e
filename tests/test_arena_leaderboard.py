"""The script that writes the leaderboard, with quick agents standing in for the slow ones."""

import importlib.util
import math
from pathlib import Path

import pytest

from spades_agents.arena import evaluate


def test_slow_agents_are_placed_by_their_match_with_the_yardstick(tmp_path, monkeypatch):
    spec = importlib.util.spec_from_file_location(
        "board", Path(__file__).parents[1] / "scripts/leaderboard.py"
    )
    board = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(board)
    assert {"champion-v1", "random"} < set(board.QUICK) and {"expert-v2", "search"} < set(board.SLOW)
    board.PAGE, board.GAMES, board.YARDSTICK = tmp_path / "page.md", 40, "heuristic+greedy"
    board.QUICK, board.SLOW = ("random", board.YARDSTICK), {"greedy": 200, "heuristic": 200}
    monkeypatch.setattr("sys.argv", ["leaderboard.py", "--times", "2", "--keep", str(tmp_path / "kept")])
    board.PAGE.write_text(f"before\n{board.START}old figures\n{board.END}\nafter\n")
    board.main()

    text = board.PAGE.read_text(encoding="utf-8")
    assert text.startswith(f"before\n{board.START}") and text.endswith(f"{board.END}\nafter\n")
    assert "old figures" not in text
    lines = [line.strip("| ").split(" | ") for line in text.splitlines() if line[:3] == "| `"]
    rows = {name.strip("`"): cells for name, *cells in lines[:4]}
    assert list(rows) == ["heuristic", "heuristic+greedy", "greedy", "random"]
    elo = {name: int(cells[0].split()[0].replace(",", "")) for name, cells in rows.items()}
    for name in board.SLOW:
        rate = evaluate(name, board.YARDSTICK, 400, board.SEED + 1).win_rate
        assert rows[name][1] == "400" and rows[name][2].startswith(f"{rate:.1%}")
        assert elo[name] - elo[board.YARDSTICK] == pytest.approx(
            400 * math.log10(rate / (1 - rate)), rel=0.05
        )
