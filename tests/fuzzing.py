"""Seeded damage to good input: to its characters, and to the values in it."""

import copy
import math

PIECES = [
    *"\0\t\n\r \"'#%+,-./:;=?[\\]{}~0179AaEeNSTsé♠²٣\ufeff\u2028\ud83d",
    *("\r\n", "10", "-1", "1e400", "nan", "9" * 30, "9" * 5000, "[" * 2000, "true", "null", "nil", "bj"),
]
VALUES = [
    *(
        None,
        True,
        False,
        -1,
        0,
        1,
        2,
        7,
        13,
        64,
        10**6,
        2**63,
        -(10**30),
        10**400,
        0.5,
        1e308,
        math.nan,
        math.inf,
    ),
    *("", " ", "1", "x", "as", "2s bj", "greedy", "self", "tiny", "a:b", "\0", "\ud83d", "x" * 5000),
    *(
        [],
        [[]],
        [0],
        [-1],
        [9],
        [0, 0],
        [None],
        ["x"],
        ["2s", "2s"],
        [[0, 1]],
        [{}],
        {},
        {"": None},
        {"x": 1},
    ),
]


def retyped(text, rng):
    """After one to three slips: a piece is inserted, replaced, dropped or copied, or the end is lost."""
    for _ in range(rng.randint(1, 3)):
        start, elsewhere = rng.randint(0, len(text)), rng.randint(0, len(text))
        stop = start + rng.choice([0, 0, 1, 1, 1, 2, 3, 20, len(text)])
        piece = rng.choice([rng.choice(PIECES), text[elsewhere : elsewhere + rng.choice([1, 3, 40])], ""])
        text = text[:start] + piece + text[stop:]
    return text


def damaged(content, rng):
    """The same for a file's bytes, which needn't be text."""
    return retyped(content.decode("latin-1"), rng).encode("latin-1", "backslashreplace")


def changed(tree, rng):
    """A copy of nested dicts and lists, with one value replaced or removed."""
    tree = outer = copy.deepcopy(tree)
    while True:
        key = rng.choice(list(outer) if isinstance(outer, dict) else range(len(outer)))
        if not (outer[key] and isinstance(outer[key], dict | list) and rng.random() < 0.8):
            break
        outer = outer[key]
    if rng.random() < 0.1:
        del outer[key]
    else:
        outer[key] = copy.deepcopy(rng.choice(VALUES))
    return tree
