"""A sample of `str(view)`."""

from spades_env import Game


def table() -> str:
    game = Game(seed=7, dealer=3, scores=(212, 164), bags=(2, 4))
    for bid in (3, 4, 2, 3):
        game.step(52 + bid)
    for _ in range(6):
        game.step(game.legal_actions[-1])
    return f"```text\n{game.view(game.turn or 0)}\n```"
