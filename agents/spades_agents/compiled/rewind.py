"""Going back to a hand's first card, to step through its plays again."""

from spades_env.engine.jit import inner
from spades_env.engine.table import BY_NOTHING, PLAY, Rulebook, Table, give, seat_after


@inner
def rewind(table: Table, rules: Rulebook) -> None:
    """Take back every card played in this hand."""
    if table.phase != PLAY:
        return
    for play in range(table.plays):
        give(table, table.play_seats[play], table.play_cards[play])
    for seat in range(rules.players):
        table.tricks[seat] = table.voids[seat] = table.played[seat] = 0
    table.plays = table.trick_size = table.gone = table.gone_twice = 0
    table.broken = rules.spades_broken_by == BY_NOTHING
    table.turn = seat_after(rules, table.dealer, 1)
