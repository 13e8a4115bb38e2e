import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spades_agents
from positions import play_randomly
from spades_agents.loading.loader import Loader
from spades_env import Game, InputError
from spades_env.seats.agent import Team


@pytest.mark.parametrize("spec", ["heuristic", " Heuristic ", "SEARCH, Samples = 3", "greedy + random"])
def test_names_are_read_as_people_type_them(spec):
    game = Game(seed=1)
    assert spades_agents.load(spec).act(game.view(game.turn)) in game.legal_actions


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("heurstic", "heuristic"),
        ("search,sample=3", "samples"),
        ("search,samples", "with a value"),
        ("greedy,samples=3", "samples"),
        ("runs/missing", "no run folder"),
        ("no_such_module:Bot", "Can't import no_such_module"),
        ("json:nothing", "nothing"),
        ("math:pi", "not an agent"),
        ("greedy,random", r"write greedy\+random"),
        ("bots.py:Bot", r"Write bots:Bot\."),
        ("mine/bots.py", "Write bots:NAME, with PYTHONPATH=mine"),
        ("x" * 5000, "longer than"),
    ],
)
def test_a_wrong_name_is_explained(spec, message):
    with pytest.raises(InputError, match=message):
        spades_agents.load(spec)


def test_a_module_in_the_working_directory_gives_an_agent_a_class_or_a_function(tmp_path, monkeypatch):
    source = (
        "class Bot:\n  def act(self, view): return view.legal_actions[-1]\nbot = Bot()\nmake = lambda: bot"
    )
    (tmp_path / "own_bots.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    game = Game(seed=1)
    for name in ("Bot", "bot", "make"):
        assert spades_agents.load(f"own_bots:{name}").act(game.view(game.turn)) == 65


@pytest.mark.parametrize(
    ("spec", "source", "message"),
    [
        ("slip", "", "named as slip:NAME"),
        ("slip.Bot", "", "named as slip:Bot"),
        ("slip.zip", "", "no run folder or weights file"),
        ("slip:Bot", "\nBot = typo", r"'slip:Bot' raised NameError.*slip.py, line 2"),
        ("slip:Bot", "def Bot():\n  return 1 / 0", r"raised ZeroDivisionError.*slip.py, line 2"),
    ],
)
def test_a_slip_with_ones_own_module_is_explained(tmp_path, monkeypatch, spec, source, message):
    (tmp_path / "slip.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    with pytest.raises(InputError, match=message):
        spades_agents.load(spec)
    sys.modules.pop("slip", None)


def test_a_team_seats_its_members_in_order():
    class Bids:
        def __init__(self, bid):
            self.act = lambda view: 52 + bid

    game, team = Game(seed=1), Team([Bids(1), Bids(2)])
    for _ in range(4):
        game.step(team.act(game.view(game.turn)))
    assert game.bids == (1, 1, 2, 2)


PIECES = [
    "search",
    "greedy",
    "samples",
    "network",
    "expert",
    ",",
    "=",
    "+",
    " ",
    "-1",
    "7",
    "/",
    "~",
    "\0",
    "é",
]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=7).map("".join))
def test_any_text_gives_an_agent_or_a_message(spec):
    try:
        assert callable(spades_agents.load(spec).act)
    except InputError as error:
        assert str(error)


class Shared:
    """One object behind many specs, which notices being used by two threads at once."""

    def __init__(self):
        self.inside = self.overlaps = self.closed = 0

    def act(self, view):
        self.inside += 1
        time.sleep(1e-4)
        self.overlaps += self.inside > 1
        self.inside -= 1
        return view.legal_actions[0]

    def close(self):
        self.closed += 1


@pytest.mark.parametrize("form", ["{}", "{},epsilon=0.1", "search,samples=1,rollout={}", "greedy+{}"])
def test_one_object_is_never_used_by_two_threads_nor_closed_in_use_through_any_wrapper(form, monkeypatch):
    monkeypatch.setitem(globals(), "SHARED", shared := Shared())
    game, loaders = play_randomly(Game(seed=4), 4 + 44), [Loader() for _ in range(4)]
    while game.turn < 2:
        game.step(game.legal_actions[0])
    agents = [loader.load(form.format(f"{__name__}:SHARED")) for loader in loaders]

    def use(loader, agent):
        for _ in range(5):
            with loader.holding(agent):
                agent.act(game.view(game.turn))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(use, loaders, agents))
    for loader in loaders:
        assert not shared.closed
        loader.close()
    assert (shared.overlaps, shared.closed) == (0, 1)
