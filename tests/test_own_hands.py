"""Hands that people bring: typed views, `spades advise`, PBN, and records from deals and actions."""

import json
import random

import pytest
from typer.testing import CliRunner

from positions import finish_hand
from spades_agents import load
from spades_agents.arena import evaluate
from spades_cli.main import app
from spades_env import Game, InputError, Rules, make_view
from spades_env.actions import action_name
from spades_env.cards import parse_cards
from spades_env.game.words import bid_name
from spades_env.pbn import Board, format_deal, parse_deal, read_pbn, write_pbn
from spades_env.records import Record, read_records, write_records
from spades_env.rules import PRESETS

HANDS = ["AK4.QT2.9876.J53", "QJT.AKJ.T54.9876", "9876.987.AKQ.AKQ", "532.6543.J32.T42"]
PBN = "N:" + " ".join(HANDS)
NORTH = "as ks 4s qh 10h 2h 9d 8d 7d 6d jc 5c 3c"
HOUSES = [
    Rules(blind_nil=True, blind_nil_behind=0),
    Rules(nil_pass=3, max_hands=1),
    Rules(first_trick="lowest_club"),
    Rules(players=8, nil_pass=1),
    Rules(bidding="whiz", nil_pass=2),
]


@pytest.mark.parametrize("rules", [*map(Rules.preset, PRESETS), *HOUSES], ids=str)
def test_a_view_made_from_what_a_seat_knows_is_the_one_that_the_game_gives(rules):
    scores = [40 * team for team in range(rules.teams)]
    for seed in range(3 if rules in HOUSES else 1):
        game, pick = Game(rules, seed, dealer=rules.players - 1, scores=scores), random.Random(seed)
        while not game.hands_played:
            view = game.view(game.turn)
            if view.phase not in ("play", "draw") or pick.random() < 0.3:
                made = make_view(
                    view.hand,
                    [bid_name(view, seat) for seat, bid in enumerate(view.bids) if bid is not None],
                    [card for _, card in view.plays],
                    rules=rules,
                    scores=scores[view.team :] + scores[: view.team],
                    seat=view.seat if rules.most_passed or view.phase == "draw" else None,
                    **{name: getattr(view, name) for name in ("passed", "received", "discards", "offered")},
                )
                assert str(made) == str(view)
                assert made == view or rules.has_draw  # the order of the draw isn't asked for
            legal = view.legal_actions
            game.step(legal[0] if view.phase == "bid" and pick.random() < 0.3 else pick.choice(legal))


@pytest.mark.parametrize("hand", [NORTH, NORTH.upper(), NORTH.replace(" ", ",").replace("10", "T"), HANDS[0]])
def test_a_hand_is_read_as_people_type_it_with_or_without_its_played_cards(hand):
    assert make_view(hand, "3,NIL").hand == tuple(sorted(parse_cards(NORTH)))
    later = make_view(hand, [3, "nil", 4, 2], "jc 6c 2c 4c")
    assert later == make_view(NORTH.replace("jc", ""), "3 0 4 2", "J♣ 6♣ 2♣ 4♣")
    assert (later.seat, later.tricks, len(later.hand)) == (0, (1, 0, 0, 0), 12)


@pytest.mark.parametrize(
    ("hand", "bids", "plays", "message"),
    [
        (NORTH.replace("ks", "as"), "", "", "The hand repeats A♠"),
        (NORTH[3:], "", "", "has 12 cards, and should have 13"),
        (NORTH + " 1x", "", "", "'1x' is not a card"),
        (NORTH, "3,3,3,3,3", "", "5 bids, for 4 seats"),
        (NORTH, "3,qs", "", "Q♠ is not a bid"),
        (NORTH, "9,1,9", "", "Bid 3, bid 9 by seat 2, is impossible: a team's bids"),
        (NORTH, "3,3", "2c", "only 2 are given"),
        (NORTH, "3,3,3,3", "2c 2c", "The play repeats 2♣"),
        (NORTH, "3,3,3,3", "3c", "the hand repeats 3♣"),
        (NORTH, "3,3,3,3", "ac 2c 4c 6c", "has played A♣, which the hand lacks"),
        (NORTH, "3,3,3,3", "as 2s 3s 5s", "Play 1, A♠ by seat 0, is impossible: spades can't be led"),
        (NORTH, "3,3,3,3", "jc 2d 2c 4c 3c 6c", "Play 6, the 6♣, is impossible: seat 1 has shown"),
        (NORTH, "3,3,3,3", "3c 2d 3d 4d", "No deal fits"),
    ],
)
def test_what_can_not_be_is_named(hand, bids, plays, message):
    with pytest.raises(InputError, match=message):
        make_view(hand, bids, plays)


def test_advise_gives_the_values_that_the_agent_has_in_the_whole_game():
    game = Game(deal=PBN, dealer=1, scores=(120, -40), bags=(3, 0))
    game.step(55), game.step(52)
    options = ["advise", "--hand", NORTH, "--bids", "3,nil", "--scores", "120,-40", "--bags", "3,0"]
    lopsided = json.loads(CliRunner().invoke(app, ["advise", "--hand", "AKQJT98765432...", "--json"]).stdout)
    assert (lopsided["agent"], lopsided["action"]) == ("expert-v3", "bid 13")
    found = json.loads(CliRunner().invoke(app, [*options, "--agent", "pretrained", "--json"]).stdout)
    agent, view = load("pretrained"), game.view(0)
    assert found["values"] == {action_name(game.rules, a): value for a, value in agent.values(view).items()}
    assert found["action"] == action_name(game.rules, agent.act(view))
    assert "greedy would choose bid" in CliRunner().invoke(app, [*options, "--agent", "greedy"]).stdout


@pytest.mark.parametrize(
    "text",
    [
        PBN.lower(),
        PBN.replace("T", "10"),
        "W:" + " ".join(HANDS[3:] + HANDS[:3]),
        f' [Deal "e: {" ".join(HANDS[1:])}  -"]\r\n',
    ],
)
def test_a_pbn_deal_is_taken_and_given_with_north_as_seat_0(text):
    game = Game(deal=text)
    assert game.hands[0] == tuple(sorted(parse_cards(NORTH)))
    assert game.pbn == finish_hand(game).history[0].pbn == PBN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PBN.replace("AK4", "AKQ"), "repeats Q♠"),
        (PBN.replace("AK4", "AK"), "North 12 cards, not 13"),
        (PBN.replace("AK4", "AKX"), "'X' in .* is not a rank"),
        (PBN.replace("AK4.", "AK4"), "four suits"),
        (PBN[2:], "starts with N:"),
        (f"N:{HANDS[0]} - - -", "East's hand unknown"),
        (f"N:{HANDS[0]}", "this has 1"),
    ],
)
def test_a_bad_pbn_deal_is_named_with_its_line(tmp_path, text, message):
    (path := tmp_path / "a.pbn").write_text(f'[Deal "{PBN}"]\n\n[Deal "{text}"]\n')
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        read_pbn(path)


def test_a_pbn_file_reads_past_comments_and_bridge_matters(tmp_path):
    other = Game(seed=1).pbn
    text = f"""% PBN 2.1
        [Event "Caf\xe9; {{open"]
        {{ not this one:

        [Deal "{other}"] }}
        [deal "{PBN}"] ; nor [Deal "{other}"]
        [Dealer "s"]
        [Auction "S"]
        1NT Pass

        [Dealer "W"]
        [Deal "#"]

        {other}
        """
    (path := tmp_path / "a.pbn").write_bytes(text.replace("\n", "\r\n").encode("latin-1"))
    assert read_pbn(path) == [(2, parse_deal(PBN)), (3, parse_deal(PBN)), (0, parse_deal(other))]
    for damaged, message in [(f'[Deal "{PBN}', "not a tag"), (f"{{ {PBN}", "never closed"), ("", "no deals")]:
        path.write_text(damaged)
        with pytest.raises(InputError, match=message):
            read_pbn(path)
    with pytest.raises(InputError, match="without jokers"):
        read_pbn(path, "jokers")


def test_an_evaluation_plays_a_pbn_file_and_its_record_gives_the_deals_back(tmp_path):
    boards = [Board(2, parse_deal(PBN)), Board(1, Game(seed=1).hands)]
    write_pbn(tmp_path / "a.PBN", boards)
    evaluate("greedy", "random", episode="hand", deals=tmp_path / "a.PBN", record=tmp_path / "a.jsonl")
    write_pbn(tmp_path / "b.pbn", [record.hands[0] for record in read_records(tmp_path / "a.jsonl")][::2])
    assert read_pbn(tmp_path / "b.pbn") == boards


@pytest.mark.parametrize("preset", ["standard", "two-player", "blind-nil", "jokers"])
def test_a_record_from_hands_has_their_scores_and_no_other_hand(tmp_path, preset):
    game = finish_hand(finish_hand(Game(preset, 1, dealer=1, scores=(0, 150))))
    hands = [(hand.deal, " ".join(action_name(game.rules, a) for a in hand.actions)) for hand in game.history]
    record = Record.from_hands(hands, preset, dealer=1, scores=(0, 150))
    assert record.hands == Record.of(game).hands[:2] and len(record.hands) == 2
    write_records(tmp_path / "a.jsonl", [record])
    assert list(read_records(tmp_path / "a.jsonl")) == [record]


def test_a_record_takes_pbn_and_names_the_hand_that_is_wrong(tmp_path):
    record = Record.from_hands([(PBN, "3, nil, bid 4, 2, 3c")])
    write_records(path := tmp_path / "a.jsonl", [record])
    line = json.loads(path.read_bytes())
    line["hands"][0]["deal"] = PBN
    path.write_text(json.dumps(line))
    assert list(read_records(path)) == [record]
    for hands, message in [
        ([(PBN, "3 3 3 3 2c")], "Hand 1: .*don't hold the 2♣"),
        ([(PBN, "3"), (PBN, "")], "Hand 2: The hand before it stops"),
        ([PBN], "as a pair"),
        ([], "at least one hand"),
    ]:
        with pytest.raises(InputError, match=message):
            Record.from_hands(hands)


@pytest.mark.parametrize("line", [PBN[2:], f"2. {PBN}", f'"{PBN}"', f'Deal "{PBN}"]', f"[Board 2] {PBN}"])
def test_a_deal_that_is_written_some_other_way_is_never_skipped_in_silence(tmp_path, line):
    (path := tmp_path / "a.pbn").write_text(f"{PBN}\nand so on ... ...\n{line}\n")
    with pytest.raises(InputError, match="line 3: A deal must"):
        read_pbn(path)


@pytest.mark.parametrize(("passed", "received"), [("as", "6c"), ("3c", "qs")])
def test_a_partners_bid_in_whiz_counts_its_spades_before_the_exchange(passed, received):
    rules = Rules(bidding="whiz", nil_pass=1)
    hand = NORTH.replace(passed, received)
    view = make_view(hand, "nil,3,4,3", rules=rules, passed=passed, received=received)
    assert (view.seat, view.phase, view.bids) == (0, "play", (0, 3, 4, 3))


@pytest.mark.parametrize(
    ("bidding", "passes", "plays"),
    [
        # The nil passes its spade to a partner who bid 1, and who then plays two.
        ("whiz", "Q♠ K♥", "Q♠ J♠"),
        # The partner passes its spade to the nil, who bid that it held none, and who then plays it.
        ("mirrors", "K♥ J♠", "J♠"),
    ],
)
def test_spades_may_change_hands_in_an_exchange_that_the_seat_did_not_see(bidding, passes, plays):
    rules = Rules(bidding=bidding, nil_pass=1, suits=2, ranks=8, hand_size=4, cap_team_bid=False)
    rules = rules.model_copy(update={"spades_broken_by": "nothing"})
    nil, partner = ("qs ah qh jh", "js kh 9h 8h") if bidding == "whiz" else ("ah kh qh jh", "js 9h 8h 7h")
    others = "ks 9s 8s 7h" if bidding == "whiz" else "ks qs 9s 8s"
    game = Game(rules, 0, deal=["as 10s 7s 10h", nil, others, partner], dealer=3)
    for seat in range(4):
        game.step(game.legal_actions[0 if seat == 1 else -1])
    for card in parse_cards(passes):
        game.step(card)
    while not set(parse_cards(plays)) <= {card for _, card in game.plays} or game.turn != 0:
        game.step(game.legal_actions[-1])
    view = game.view(0)
    made = make_view(view.hand, view.bids, [card for _, card in view.plays], rules=rules)
    assert made == view


@pytest.mark.parametrize(
    ("rules", "scores"), [("standard", (500, 120)), ("standard", (0, 610)), (Rules(floor=-200), (-200, 40))]
)
def test_the_scores_of_a_game_that_is_over_are_refused(rules, scores):
    with pytest.raises(InputError, match="the game is already over"):
        make_view(NORTH, rules=rules, scores=scores)
    for going_on in (499, 120), (510, 510):  # a tie at the target is played off
        assert make_view(NORTH, rules=rules, scores=going_on).scores == going_on


def test_what_is_no_deal_is_not_written_as_pbn():
    with pytest.raises(InputError, match="four equal hands"):
        format_deal([[1, 2], [3]])


def test_a_seat_that_has_played_its_last_card_has_a_view():
    view = make_view("", [1, 1], "ah kh ad", rules="tiny", seat=0)
    assert (view.hand, view.turn, view.tricks) == ((), 1, (1, 0))
    assert view == make_view("ah ad", [1, 1], "ah kh ad", rules="tiny", seat=0)


A, B = f'[Deal "{PBN}"]', '[Deal "N:{1} {2} {3} {0}"]'.format(*HANDS)


@pytest.mark.parametrize(
    ("text", "boards"),
    [
        (f'[Dealer "W"]\n\n{A}\n[Dealer "E"]\n \t\n{B}\n[Dealer "S"]\n', [(1, A), (2, B)]),
        (f'[Score "NS"]\n"Team {{1" 5\n{A}\n\n[Note "}}"]\n{B}\n', [(0, A), (0, B)]),
        (f'[Event "The "big {{one" cup"]\n{A}\n\n{B} {{ a comment }}', [(0, A), (0, B)]),
        (f'[Table ""]\n"a; b" {A}', [(0, A)]),
        (f'[Dealer "E"]\n[Dealer "S"]\n{A}\n{A}\n[Dealer "W"]\n', [(1, A)]),
        (f'[\nDealer\n"S"\n]\n[Deal\n\n"{PBN}"]', [(2, A)]),
        ('[Deal "N:{} {}\n{} {}"]'.format(*HANDS), [(0, A)]),
        (f'[Event "unclosed]\n{A}\n\n[Event "none"]\n\n[Deal "#"]', [(0, A), (0, A)]),
        (f'[Dealer "S"]\n{PBN}\n[Dealer "E"]\n{PBN}\n{PBN}', [(2, A), (1, A), (0, A)]),
    ],
)
def test_a_pbn_file_is_games_of_tokens(tmp_path, text, boards):
    (path := tmp_path / "a.pbn").write_text(text)
    assert read_pbn(path) == [(dealer, parse_deal(tag)) for dealer, tag in boards]


def test_a_second_deal_in_one_pbn_game_is_passed_over_but_not_in_silence(tmp_path):
    (path := tmp_path / "a.pbn").write_text(f"{A}\n{B}\n")
    with pytest.warns(UserWarning, match="line 2: .*blank line"):
        assert read_pbn(path) == [(0, parse_deal(A))]
