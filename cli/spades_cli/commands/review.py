"""`spades review`"""

from pathlib import Path
from typing import Annotated

import typer

from spades_cli.arena_options import Json
from spades_cli.options import AGENT_HELP, TrustOption


def command(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Record files, or a folder of `spades serve`.")
    ],
    agent: Annotated[str | None, typer.Option(help=f"Whose values grade the decisions. {AGENT_HELP}")] = None,
    seated: Annotated[
        list[str] | None,
        typer.Option(
            metavar="AGENT",
            help="An agent of your own that played, to load for the replays. Repeat it for each.",
        ),
    ] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="AGENT", help="Who replays people's hands. By default, --agent.")
    ] = None,
    worst: Annotated[int, typer.Option(help="How many of the worst decisions to list.")] = 10,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page, with its replays beside it.")
    ] = None,
    json: Json = False,
    csv: Annotated[
        bool,
        typer.Option("--csv", help="Print a row for each hand that a person played, with their answers."),
    ] = False,
    trust: TrustOption = False,
) -> None:
    """Grade every decision in saved games, measure people against a reference agent, and sum up a study.

    The agent is `pretrained`, or `search` where that doesn't fit the rules.
    """
    import shlex
    import sys
    from collections.abc import Iterator
    from contextlib import redirect_stdout
    from json import dumps
    from urllib.parse import quote

    from rich.console import Console
    from rich.progress import track

    from spades_agents.faults import blaming
    from spades_agents.loading.loader import Loader
    from spades_agents.review import Decision, hand_rows, review
    from spades_agents.session import no_warning_of_hand_limits
    from spades_cli.pages import check_page, write_page
    from spades_cli.review_display import as_csv, review_page, show_review, worst_shown
    from spades_env import InputError
    from spades_env.records import Record, read_records
    from spades_env.records.file import pick_record
    from spades_env.render.replay import replay_page

    if csv and (json or out):
        raise InputError("--csv prints the hands alone. Leave out --json and --out.")
    if out:
        check_page("--out", out)
    sources: list[tuple[Path, int]] = []

    def records() -> Iterator[Record]:
        named = (
            file for each in files for file in (sorted(each.glob("*.jsonl")) if each.is_dir() else [each])
        )
        for file in {file.resolve(): file for file in named}.values():  # each once, however often it is named
            for number, record in enumerate(read_records(file), 1):
                sources.append((file, number))
                yield record

    def replay_command(decision: Decision) -> str:
        file, game = sources[decision.game]
        place = f"--game {game} --hand {decision.hand + 1} --step {decision.step} --seat {decision.seat}"
        return f"spades replay {shlex.quote(str(file))} {place} --agent {shlex.quote(found.agent)}"

    console = Console(stderr=True)
    games = track(records(), "Games", console=console, transient=True, disable=not console.is_terminal)
    if csv:
        if not (rows := hand_rows(games)):
            raise InputError("Nobody has played at a table of `spades serve` here, so there are no rows.")
        print(as_csv(rows), end="")
        return
    with redirect_stdout(sys.stderr):
        found = review(games, agent, seated=seated or (), reference=reference, worst=worst, trust=trust)
    if json:
        print(dumps(found.to_dict() | {"sources": [(str(file), game) for file, game in sources]}))
    else:
        show_review(found, replay_command)
    if out:
        shown, pages = worst_shown(found), {}
        with Loader(trust) as loader, blaming(f"The agent {found.agent!r}"), no_warning_of_hand_limits():
            judge = loader.load(found.agent)
            for index in {decision.game for decision in shown}:
                file, game = sources[index]
                title = f"{file.name}, game {game}"
                page = replay_page(pick_record(file, game), judge, title=title, agent_name=found.agent)
                pages[index] = write_page(out.with_suffix(f".game{index + 1}.html"), page, replace=False).name
        write_page(out, review_page(found, [(each, quote(pages[each.game])) for each in shown]), replace=True)
        print(f"Open {out.resolve().as_uri()}", file=sys.stderr)
