"""The deck and the teams at each table size."""

from spades_env import Rules
from spades_env.cards import CARDS, card_names


def table() -> str:
    lines = ["| players | decks | left out | cards each | usual teams | possible teams |", "|---" * 6 + "|"]
    for players in range(2, 9):
        rules = Rules(players=players)
        left_out = card_names(sorted(set(range(CARDS)) - set(rules.deck)))
        teams = ", ".join(str(teams) for teams in range(2, players + 1) if players % teams == 0)
        lines.append(
            f"| {players} | {rules.decks} | {left_out} | {rules.hand_size} | {rules.teams} | {teams} |"
        )
    return "\n".join(lines)
