"""`spades play`, with a scripted person at the keyboard."""

import re
import shutil
import signal
import subprocess
import sys
import types
from pathlib import Path

import pytest

from spades_agents import session
from spades_cli.main import app
from spades_env import Game, InputError, Rules
from spades_env.cards import card_name
from spades_env.records import Record, read_records, write_records
from spades_env.rules import PRESETS

BOTS = ["--opponents", "greedy", "--partner", "greedy", "--adviser", "greedy"]
SEED = ["--seed", "5"]
"""Seat 3 bids first and leads a club. Seat 0 holds 6♣ 2♣, Q♦ and 2♥."""


class Highest:
    def act(self, view):
        return view.legal_actions[-1]

    def values(self, view):
        return {action: 1.5 * action for action in view.legal_actions}


class Cheat:
    def act(self, view):
        return 0


class Broken:
    def act(self, view):
        return view.cards


@pytest.fixture
def play(tmp_path, monkeypatch, capsys):
    """Runs the command and returns all that it showed.

    Each of `typed` is a line, an exception to raise, or a function to call. After them the person takes the
    first choice on offer `then` times, and input ends.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def play(options, *typed, then=0):
        lines, shown = [*typed, *[None] * then], []

        def keyboard(_):
            shown.append(capsys.readouterr().out)
            while lines and isinstance(lines[0], types.FunctionType):
                lines.pop(0)()
            line = lines.pop(0) if lines else EOFError()
            if isinstance(line, BaseException):
                raise line
            return (
                re.findall(r"Choose from: (blind nil|[^\s,.]+)", "".join(shown[-3:]))[-1]
                if line is None
                else line
            )

        monkeypatch.setattr("builtins.input", keyboard)
        app(["play", *options], standalone_mode=False)
        return "".join(shown) + capsys.readouterr().out

    return play


def saved(path="game.jsonl"):
    (record,) = read_records(path)
    return record


@pytest.mark.parametrize("preset", PRESETS)
def test_a_hand_can_be_played_under_every_preset_from_what_the_screen_offers(play, preset):
    bots = BOTS if Rules.preset(preset).team_size > 1 else BOTS[:2]
    shown = play(
        [*bots, *SEED, "--rules", preset, "--minutes", "0", "--seat", "1", "--save", "game.jsonl"], then=40
    )
    record = saved()
    assert (record.is_over, len(record.hands), record.agents[1]) == (True, 1, "you")
    assert "Not allowed" not in shown
    assert shown.count("won the trick:") == record.rules.hand_size
    assert "spades replay game.jsonl" in shown


def test_a_person_can_go_blind_without_seeing_a_card_and_exchange_cards(play):
    Path("house.toml").write_text("blind_nil = true\nblind_nil_behind = 0\n")
    options = [*BOTS, *SEED, "--rules", "house.toml", "--save", "game.jsonl"]
    shown = play(options, "hint", "qs", "table", "blind", "qd", "2h")
    before, after = shown.split("Pass a card to your partner (1 of 2)")
    assert not re.search("[♣♦♥♠]", before.rpartition("playing to")[0])
    assert "You passed Q♦ 2♥" in after
    assert f"You received {' '.join(map(card_name, saved().game().view(0).received))}" in after


def test_the_screen_never_shows_a_card_that_the_seat_has_not_seen(play):
    shown = play([*BOTS, *SEED, "--save", "game.jsonl"], "3", "hint", "last", None, None, None, "last")
    view = saved().game().view(0)
    seen = {*view.hand, *(card for _, card in view.plays)}
    assert set(re.findall(r"\w+[♣♦♥♠]", shown)) <= set(map(card_name, seen))


@pytest.mark.parametrize("typed", ["6c", "6C", "6♣", " ♣6 ", "6 c"])
def test_a_card_is_typed_as_people_type_it(play, typed):
    play([*BOTS, *SEED, "--save", "game.jsonl"], "nil", typed)
    game = saved().game()
    assert (game.bids[0], game.plays[1]) == (0, (0, 4))


@pytest.mark.parametrize(
    ("typed", "answer"),
    [
        (["14"], "'14' is not a bid. Choose from: nil, 1 to 13."),
        (["qd"], "it is your turn to bid"),
        (["hnt"], "Did you mean hint?"),
        ([""], "Make your bid. Choose from"),
        (["[red]\x1b[2J"], r"'[red]\x1b[2J' is not a bid"),
        ([UnicodeDecodeError("utf-8", b"\xe2", 0, 1, "cut")], "not readable"),
        (["save nowhere/x"], "Can't save the game in nowhere/x"),
        (["3", "2h"], "you must follow suit, and clubs were led. Choose from: 6♣ 2♣"),
        (["3", "2d"], "you don't hold the 2♦"),
        (["3", "1x"], "'1x' is not a card (as in qs"),
        (["help"], "Enter makes a forced move"),
        (["RULES"], "The game ends when a team reaches 500"),
        (["last"], "No trick has been played yet"),
        (["score"], "No hand is finished yet"),
    ],
)
def test_a_slip_or_a_command_is_answered_and_costs_no_turn(play, typed, answer):
    assert answer in play([*BOTS, *SEED, "--save", "game.jsonl"], *typed)
    assert len(saved().hands[0].actions) == (1 if len(typed) == 1 else 5)


def test_enter_makes_a_forced_move(play):
    play([*BOTS, *SEED, "--rules", "mirrors", "--save", "game.jsonl"], "")
    assert saved().game().bids[0] == 5


def test_a_hint_gives_the_advisers_choice_and_the_runners_up(play):
    shown = play([*BOTS, *SEED, "--adviser", "test_play:Highest"], "3", "hint")
    assert "test_play:Highest would choose 6♣.\nNext best: 2♣ (-6.0)\n" in shown


def test_an_adviser_that_raises_costs_only_the_hint(play):
    shown = play([*BOTS, *SEED, "--adviser", "test_play:Broken", "--save", "game.jsonl"], "hint", "3")
    assert "The adviser, 'test_play:Broken', raised AttributeError" in shown
    assert saved().game().bids[0] == 3


def test_the_clock_is_not_taken_for_rules_that_the_network_was_not_trained_on(play, recwarn):
    play([*SEED, "--minutes", "0", "--save", "game.jsonl"], "3", "hint")
    play(["--resume", "game.jsonl"], "hint")
    assert saved().rules.max_hands == 1
    assert not recwarn
    with pytest.warns(UserWarning, match="bag_penalty"):
        play([*SEED, "--rules", "casual"])


def test_the_last_trick_and_the_score_sheet_outlast_their_hand(play):
    play([*BOTS, *SEED, "--save", "game.jsonl"], then=14)
    hand = saved().game().history[0]
    shown = play(["--resume", "game.jsonl"], "last", "score")
    assert ", ".join(f"seat {seat} {card_name(card)}" for seat, card in hand.last_trick) in shown
    assert re.search(rf"Seats 1\+3 +{hand.bids[1]}\+{hand.bids[3]} .* {hand.scores[1]} ", shown)
    assert f"Last hand: Seats 0+2: {hand.points[0]:+}" in shown


@pytest.mark.parametrize("leaving", ["quit", EOFError(), KeyboardInterrupt()])
def test_a_game_left_and_resumed_is_the_game_played_straight_through(play, leaving):
    play([*BOTS, *SEED, "--seat", "2", "--save", "whole.jsonl"], then=20)
    shown = play([*BOTS, *SEED, "--seat", "2"], None, "save game.jsonl", None, None, leaving)
    assert "spades play --resume game.jsonl" in shown
    play(["--resume", "game.jsonl"], then=17)
    assert saved() == saved("whole.jsonl")
    assert len(saved().hands) == 2


def test_no_other_file_is_replaced(play):
    Path("game.jsonl").write_text("precious")
    assert "exists already" in play([*BOTS, *SEED], "save game.jsonl")
    with pytest.raises(InputError, match="exists already"):
        play([*BOTS, "--save", "game.jsonl"])
    assert Path("game.jsonl").read_text() == "precious"


def test_a_save_that_starts_to_fail_does_not_end_the_game(play):
    Path("gone").mkdir()
    options = [*BOTS, *SEED, "--save", "gone/game.jsonl"]
    shown = play(options, lambda: shutil.rmtree("gone"), "3", "save game.jsonl")
    assert "Can't save the game in gone/game.jsonl" in shown
    assert saved().game().bids[0] == 3


def test_when_time_is_up_the_hand_is_finished_and_the_leader_wins(play, monkeypatch):
    clock = types.SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(session, "time", clock)
    options = [*BOTS, *SEED, "--minutes", "10", "--save", "game.jsonl"]
    assert "10 minutes left" in play(options, *[None] * 16, lambda: setattr(clock, "monotonic", lambda: 420))
    shown = play(["--resume", "game.jsonl"], lambda: setattr(clock, "monotonic", lambda: 601), then=99)
    assert shown.index("3 minutes left") < shown.index("time is up")
    game = saved().game()
    assert (game.hands_played, game.is_over, game.winner) == (2, True, game.scores.index(max(game.scores)))


def test_each_other_team_can_have_its_own_agents(play):
    options = ["--opponents", "random", "--opponents", "greedy+heuristic", "--partner", "greedy"]
    play([*options, "--rules", "six-player", "--seat", "1", "--save", "game.jsonl"])
    assert saved().agents == ("greedy", "you", "random", "heuristic", "greedy", "random")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--seat", "4"], "seat.*0 to 3"),
        (["--minutes", "-1"], "minutes"),
        (["--minutes", "nan"], "minutes"),
        (["--rules", "solo"], "Leave out the partner"),
        (["--opponents", "random"], "Name the opponents once"),
        (["--partner", "random+greedy"], "room for 1"),
        (["--adviser", "heuristc"], "Did you mean 'heuristic'"),
        (["--partner", "test_play:Cheat", *SEED, "--seat", "1"], "3, 'test_play:Cheat', played ill"),
        (["--partner", "test_play:Broken", *SEED, "--seat", "1"], r"raised AttributeError.*py, line"),
        (["--resume", "none.jsonl"], "Can't read none.jsonl"),
        (["--resume", "none.jsonl", *SEED], "leave out --seed"),
        (["--resume", str(Path(__file__).parent / "samples" / "record-v1.jsonl")], "not a game saved by"),
    ],
)
def test_a_bad_option_is_refused(play, options, message):
    with pytest.raises(InputError, match=message):
        play([*BOTS, *options])


def test_a_saved_game_runs_no_code_unless_trusted_and_its_names_stay_text(play):
    names = ["you", "test_play:Highest", "greedy", "[b]x\x1b[2J"]
    write_records("game.jsonl", [Record.of(Game(seed=5), names, {"person": {"seat": 0}})])
    with pytest.raises(InputError, match="--trust"):
        play(["--resume", "game.jsonl"])
    with pytest.raises(InputError, match="Unknown agent"):
        play(["--resume", "game.jsonl", "--trust"])
    assert "Seat 1: random" in play(["--resume", "game.jsonl", "--opponents", "random"])


def test_the_sample_saved_game_resumes(play):
    shutil.copy(Path(__file__).parent / "samples" / "saved-game-v1.jsonl", "game.jsonl")
    assert "Seat 2: you" in play(["--resume", "game.jsonl"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rules", "agents"),
    [("standard", ("pretrained-v2", "teammate-v1", "pretrained-v2")), ("three-player", ("search", "search"))],
)
def test_the_default_agents_fit_the_rules(play, rules, agents):
    shown = play(["--rules", rules, *SEED, "--save", "game.jsonl"], "hint")
    assert f"{agents[0]} would choose" in shown and "can't compare your result" in shown
    assert saved().agents == ("you", *agents)


def test_each_persons_partner_is_teammate_where_it_can_play():
    assert session.line_up(Rules(), [0, 1], None, ())[2:] == ["teammate-v1"] * 2
    assert "teammate-v1" not in session.line_up(Rules(players=6), [0], None, ())


@pytest.mark.slow
@pytest.mark.posix
def test_ctrl_c_leaves_a_real_process_cleanly_with_the_game_saved(tmp_path):
    command = [sys.executable, "-c", "from spades_cli.main import main; main()", "play", *BOTS, *SEED]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*command, "--save", "game.jsonl"], cwd=tmp_path, encoding="utf-8", **pipes
    ) as process:
        print("3", file=process.stdin, flush=True)
        next(line for line in process.stdout if "Play a card" in line)
        process.send_signal(signal.SIGINT)
        shown, errors = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in errors, "--resume game.jsonl" in shown) == (0, False, True)
    assert saved(tmp_path / "game.jsonl").game().bids[0] == 3
