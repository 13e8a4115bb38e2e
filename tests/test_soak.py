"""The soak runs, and notices a table that has been tampered with."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

# In a process of its own, as importing `soak` turns bounds checks on.
TAMPER = """
import sys, soak, spades_env
tables, book = soak.new_tables(2), soak.rulebook(spades_env.Rules.preset("casual"))
soak.start(tables, book, 1)
tables[sys.argv[1]][0] = int(sys.argv[2])
sys.exit(soak.INVARIANTS[soak.play(tables, book, 1, 100)])
"""


def run(*arguments):
    folder = Path(__file__).parents[1] / "benchmarks"
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)


def test_a_short_soak_breaks_no_invariant():
    done = run("soak.py", "20000000")
    assert done.returncode == 0, done.stderr
    assert "20,000,000" in done.stdout


@pytest.mark.parametrize(
    ("field", "value", "complaint"),
    [
        ("gone", 1, "every card is in exactly one place"),
        ("voids", 15, "shown out of"),
        ("bags", 3, "bags are under the limit"),
        ("winner", 1, "the game ends when"),
        ("turn", 200, "IndexError"),
    ],
)
def test_a_tampered_table_is_noticed(field, value, complaint):
    assert complaint in run("-c", TAMPER, field, str(value)).stderr
