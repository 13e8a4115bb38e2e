"""`spades dataset`"""

from typing import Annotated

import typer

from spades_cli.options import AGENT_HELP, RewardOption, RulesOption, TrustOption


def command(
    dataset_id: Annotated[str, typer.Argument(metavar="ID", help="Such as spades/heuristic-v0.")],
    agents: Annotated[
        list[str], typer.Argument(metavar="AGENT...", help=f"One, or one for each team. {AGENT_HELP}")
    ],
    episodes: Annotated[int, typer.Option(help="Games or hands to play. Every seat's part is saved.")] = 100,
    episode: Annotated[str, typer.Option(help="game or hand.")] = "game",
    reward: RewardOption = None,
    encoding: Annotated[str, typer.Option(help="flat, relative, slots or history.")] = "flat",
    dtype: Annotated[str, typer.Option(help="Of the observations: float32 or int8.")] = "float32",
    teacher: Annotated[
        str | None, typer.Option(metavar="AGENT", help="Also save this agent's value for every action.")
    ] = None,
    hidden_cards: Annotated[
        bool, typer.Option("--hidden-cards", help="Also save who holds each unseen card.")
    ] = False,
    random_scores: Annotated[
        bool, typer.Option("--random-scores", help="Start from random scores and bags, and not from 0-0.")
    ] = False,
    seed: Annotated[int, typer.Option(help="Decides the deals.")] = 0,
    rules: RulesOption = "standard",
    trust: TrustOption = False,
) -> None:
    """Save agents' play as a Minari dataset.

    It goes to $MINARI_DATASETS_PATH, or else to ~/.minari/datasets.
    """
    from rich.console import Console
    from rich.progress import Progress

    from spades_agents.datasets import write_dataset
    from spades_env.game.words import printable

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Playing", total=None)
        dataset = write_dataset(
            dataset_id,
            agents,
            episodes,
            seed,
            rules,
            episode=episode,
            reward=reward,
            encoding=encoding,
            dtype=dtype,
            teacher=teacher,
            hidden_cards=hidden_cards,
            random_scores=random_scores,
            trust=trust,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    folder = dataset.storage.data_path.parent
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    print(
        f"Wrote {dataset.total_episodes:,} episodes of one seat each, with {dataset.total_steps:,} decisions "
        f"({size / 1e6:,.1f} MB), to {printable(folder)}.\n"
        f"Open them with minari.load_dataset({dataset_id!r})."
    )
