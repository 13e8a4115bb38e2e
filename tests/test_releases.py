"""Programs written against a release keep working: its names, parameters and flags all stay."""

import json
import runpy
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
# None stands for the same 1,000 games, unless a file of deals is given.
SAME_MEANING = {("games", "1000", "None")}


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


@pytest.mark.parametrize("release", sorted(TESTS.glob("samples/release-*.json")), ids=lambda path: path.stem)
def test_every_public_name_parameter_and_flag_stays(release):
    now = runpy.run_path(str(TESTS.parent / "scripts/public_names.py"))["public_names"]()
    then = json.loads(release.read_text(encoding="utf-8"))
    assert len(then) > 400 and then.keys() - now.keys() == set()
    assert [f"{name} {reason}" for name in then for reason in breaks(then[name], now[name])] == []
