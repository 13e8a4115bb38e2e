"""Programs written against a release keep working: its names and flags stay, unless they are listed here."""

import json
import re
import runpy
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
# None stands for the same 1,000 games, unless a file of deals is given.
SAME_MEANING = {("games", "1000", "None")}

# What was broken on purpose. The changelog gives each an upgrade step.
DELETED = {"spades_agents.search.ExpertV1", "spades_env.BatchAgent"}
CHANGED = {
    "spades_agents.arena.benchmark has another default for version",
    "spades_agents.belief.BeliefNetwork.fitted lost view",
    "spades_agents.belief.BeliefNetwork.fitted needs views",
    "spades_agents.exact.exploit has another default for samples",
    "spades_agents.search.Expert has another default for network",
    "spades_env.BatchEnv has another default for stagger",
    "spades_env.envs.BatchEnv has another default for stagger",
    "spades_env.jax.Spades has another default for truncate_after",
    "spades_training.Recipe.with_versions lost version",
}


def breaks(old, new):
    """Why a call that fitted the `old` parameters might not fit the `new`."""
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        if kind.startswith("VAR"):
            yield from [] if any(each[1] == kind for each in new) else [f"takes no more {name}"]
        elif name not in now:
            yield f"lost {name}"
        elif kind != "KEYWORD_ONLY" and now[name][:2] != (place, kind):
            yield f"moved {name}"
        elif default not in ("", now[name][2]) and (name, default, now[name][2]) not in SAME_MEANING:
            yield f"has another default for {name}"
    known = {name for name, _, _ in old}
    for name, kind, default in new:
        if name not in known and not default and not kind.startswith("VAR"):
            yield f"needs {name}"


def test_a_break_is_noticed():
    a, b = ["a", "POSITIONAL_OR_KEYWORD", ""], ["b", "POSITIONAL_OR_KEYWORD", "1"]
    assert not list(breaks([a], [a, b]))
    for old, new in ([a, b], [a]), ([a, b], [b, a]), ([b], [b, a]), ([b], [[*b[:2], "2"]]):
        assert list(breaks(old, new))


def test_public_names_parameters_and_flags_stay_but_for_those_listed():
    now = runpy.run_path(str(TESTS.parent / "scripts/public_names.py"))["public_names"]()
    deleted, changed = set(), set()
    for release in TESTS.glob("samples/release-*.json"):
        then = json.loads(release.read_text(encoding="utf-8"))
        assert len(then) > 400
        gone = then.keys() - now.keys()
        deleted |= {name for name in gone if name.rpartition(".")[0] not in gone}
        changed |= {
            f"{name} {reason}" for name in then.keys() - gone for reason in breaks(then[name], now[name])
        }
    assert (deleted, changed) == (DELETED, CHANGED)


@pytest.mark.parametrize("entry", sorted(DELETED | CHANGED))
def test_a_row_of_the_changelog_names_each_deliberate_break(entry):
    rows = re.findall(r"^\|.*", (TESTS.parent / "CHANGELOG.md").read_text(encoding="utf-8"), re.MULTILINE)
    name, *reason = entry.split()
    words = {name.rpartition(".")[2], *reason[-1:]}
    assert any(words <= set(re.findall(r"\w+", " ".join(row.split("`")[1::2]))) for row in rows)
