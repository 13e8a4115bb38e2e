"""Options that several subcommands share."""

from typing import Annotated

import typer

AGENT_HELP = (
    "A built-in name with options (search,samples=200), a run folder, a weights or ONNX file, "
    "module:attribute, or A+B for a team of two. To weaken one, add ,epsilon=0.1 or ,temperature=5."
)

RulesOption = Annotated[str, typer.Option("--rules", help="A preset name or a TOML file of house rules.")]
TrustOption = Annotated[
    bool,
    typer.Option(
        "--trust",
        help="Allow files that run code when loaded: .zip models, and runs of a user's own network.",
    ),
]
SmallRulesOption = Annotated[
    str, typer.Option("--rules", help="tiny, small, medium, tiny-pairs, or a TOML file of a small game.")
]
RewardOption = Annotated[
    str | None,
    typer.Option(help="chance, win, margin or points. By default, chance for games and margin for hands."),
]
