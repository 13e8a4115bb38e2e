"""The table as text and as a picture, at every table size."""

import itertools
import re

import gymnasium
import numpy as np
import pytest

import spades_env
from positions import act, every_position, finish_hand, on_lead, opening, play_randomly
from spades_env import Game, InputError, Rules
from spades_env.cards import RANK_NAMES, card_name
from spades_env.render import render
from spades_env.render._picture import CARD_SIZE, back, face
from spades_env.render.scene import scene_of
from spades_env.render.score_sheet import entries
from test_rules import ONE_SUIT_EACH

TABLES = [Rules(players=players) for players in range(2, 9)]
TABLES += [Rules(players=8, teams=8), Rules(players=6, blind_nil=True, blind_nil_pass=13)]


def first_trick(rules):
    """The moment at which the first trick is complete, and the hands are at their fullest in play."""
    return next(game for game in every_position(rules) if len(game.plays) == rules.players)


def holds(picture, piece, width):
    """Whether the leftmost `width` columns of a card's inside are somewhere in the picture, exactly."""
    patch = np.array(piece.convert("RGB"))[6 : CARD_SIZE[1] - 6, 2:width]
    busiest = patch.std(axis=1).sum(axis=1).argmax()
    for found in re.finditer(re.escape(patch[busiest].tobytes()), picture.data.cast("B")):
        row, left = divmod(found.start() // 3, picture.shape[1])
        if np.array_equal(picture[row - busiest :, left:][: patch.shape[0], : patch.shape[1]], patch):
            return True
    return False


def test_the_table_in_text():
    game = act(opening(deal=ONE_SUIT_EACH, scores=(140, -47), bags=(1, 3)), "9 nil 2 1 2s 2c 2d 2h as 3c")
    assert render(game.view(1)).splitlines() == [
        "Hand 1, playing to 500",
        "Seats 0+2: 140 points, 1 bag    Seats 1+3: -47 points, 3 bags",
        "                          ╭──────── Seat 3 ────────╮",
        "                          │ bid 1, won 0, dealer   │",
        "                          │ 12 cards               │",
        "                          ╰────────────────────────╯",
        "┏━━━━━━━━ Seat 2 ━━━━━━━━┓╔════════════════════════╗╭──────── Seat 0 ────────╮",
        "┃ bid 2, won 0           ┃║                        ║│ bid 9, won 1           │",
        "┃ 12 cards               ┃║                  A♠    ║│ 11 cards               │",
        "┗━━━━━━━━━━━━━━━━━━━━━━━━┛║           3♣           ║╰────────────────────────╯",
        "                          ╚════════════════════════╝",
        "                          ╭──────── Seat 1 ────────╮",
        "                          │ bid nil, won 0         │",
        "                          │ ♠ -                    │",
        "                          │ ♥ -                    │",
        "                          │ ♦ -                    │",
        "                          │ ♣ A K Q J 10 9 8 7 6 5 │",
        "                          │ 4                      │",
        "                          ╰────────────────────────╯",
        "Seat 2 to play.",
    ]


@pytest.mark.parametrize("rules", TABLES, ids=str)
def test_text_shows_every_card_and_fits_80_columns(rules):
    game = first_trick(rules)
    text = render(game, "ansi")
    assert max(map(len, text.splitlines())) <= 80
    assert all(card_name(card) in text for _, card in game.plays)
    shown = [
        rank + suit for suit, ranks in re.findall(r"[│┃] ([♣♦♥♠]) ([^│┃]*)", text) for rank in ranks.split()
    ]
    held = [card_name(card) for hand in game.hands for card in hand]
    assert sorted(name for name in shown if name[:-1] in RANK_NAMES) == sorted(held)


@pytest.mark.parametrize("rules", TABLES, ids=str)
def test_a_picture_shows_the_trick_whole_and_a_views_own_cards_only(rules):
    game = first_trick(rules)
    picture = render(game.view(1), "rgb_array")
    assert (picture.shape, picture.dtype) == ((720, 1120, 3), np.uint8)
    # A neighbour's shadow may fall on a card's edge.
    assert all(holds(picture, face(card), CARD_SIZE[0] - 8) for _, card in game.plays)
    assert holds(picture, back(), 30)
    known = {*game.hands[1], *(card for _, card in game.plays)}
    assert {card for card in range(52) if holds(picture, face(card), 8)} >= known
    assert not any(holds(picture, face(card), 14) for card in set(range(52)) - known)


@pytest.mark.parametrize("rules", TABLES, ids=str)
def test_a_view_is_drawn_alike_whatever_the_hidden_cards_and_with_the_right_number_of_backs(rules):
    for step, game in enumerate(itertools.islice(every_position(rules), 0, None, 3)):
        view, scene = game.view(0), scene_of(game.view(0))
        assert [len(seat.cards) + seat.face_down for seat in scene.seats] == list(map(len, game.hands))
        assert scene_of(view.sample_game(step).view(0)) == scene
        assert set(itertools.chain(*(seat.cards for seat in scene.seats))) == set(view.hand)


def test_the_marks_show_tricks_owed_won_over_the_bid_and_fatal_to_a_nil():
    game = act(on_lead("ac kc 2c", "3c 4c qc", "5c 6c 7c", "8c 9c tc"), "ac 3c 5c 8c kc 4c 6c 9c 2c qc 7c tc")
    game.tables["bids"][0, 1] = 0
    tallies = [seat.tally for seat in scene_of(game).seats]
    assert tallies == [("won", "over"), ("fatal",), ("owed",), ("owed",)]
    assert scene_of(game).trick_winner == 1


def test_a_finished_game_and_its_score_sheet():
    game = finish_hand(act(opening(deal=ONE_SUIT_EACH, scores=(400, 0), bags=(9, 0)), "12 nil nil 1"))
    assert render(game).endswith("Seats 0+2 win the game.\n")
    assert entries(game.history[0]) == [
        ("12+nil", "13+0", "+121", "contract +120, overtricks +1, nil +100, bags -100", "521", "0"),
        ("nil+1", "0+0", "+90", "contract -10, nil +100", "90", "0"),
    ]


def test_human_mode_prints_the_table(capsys):
    game = play_randomly(Game(seed=1), 10)
    assert render(game, "human") is None
    assert capsys.readouterr().out.split() == render(game, "ansi").split()


def test_an_unknown_mode_is_refused():
    with pytest.raises(InputError, match="Did you mean 'rgb_array'"):
        render(Game(), "rgb")


def test_an_environment_draws_its_game():
    env = spades_env.env("three-player", render_mode="ansi")
    env.reset(seed=1)
    assert env.render() == render(Game("three-player", 1))


@pytest.mark.slow
def test_gymnasiums_video_recorder_films_a_hand(tmp_path):
    moviepy = pytest.importorskip("moviepy")
    env = gymnasium.make("spades_env:Spades-v0", episode="hand", render_mode="rgb_array")
    env = gymnasium.wrappers.RecordVideo(env, tmp_path / "videos", episode_trigger=lambda _: True)
    env.reset(seed=1)
    for _ in range(14):
        env.step(env.unwrapped.action_masks().argmax())
    last = env.render()
    env.close()
    with moviepy.VideoFileClip(str(next(tmp_path.glob("videos/*.mp4")))) as video:
        frames = list(video.iter_frames())
    assert len(frames) >= 15
    assert np.abs(frames[-1].astype(int) - last).mean() < 3
