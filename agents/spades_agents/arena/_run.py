"""Playing a list of matches to the end, wherever the caller asks."""

import functools
import itertools
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, TypedDict

from spades_agents.arena._checkpoint import open_checkpoint
from spades_agents.arena._entrants import Entrant
from spades_agents.arena._games import play_batch
from spades_agents.arena._matches import MAX_GAMES, Conditions, Match
from spades_agents.arena._totals import Totals
from spades_agents.arena._workers import MAX_JOBS, in_order, process_pool
from spades_env.errors import InputError, whole_number

_AHEAD_PER_WORKER = 4
_USUAL_WORKERS = 16


class RunOptions(TypedDict, total=False):
    """How games are run and kept. None of it changes a result."""

    jobs: int
    """Processes to play in. With an `executor` of over 16 workers, how many it has."""
    executor: Executor | None
    scheduler: str | None
    """The address of a Dask scheduler."""
    record: str | os.PathLike[str] | None
    """A file for every game. The same call continues it, by way of a `.checkpoint` file beside it."""
    checkpoint: str | os.PathLike[str] | None
    """A file that keeps finished games, so that the same call continues. Or a folder for a temporary one."""
    progress: Callable[[int, int], None] | None
    """Called with the games finished and the games in all."""


def run(
    matches: Sequence[Match],
    conditions: Conditions,
    *,
    jobs: int = 1,
    executor: Executor | None = None,
    scheduler: str | None = None,
    record: str | os.PathLike[str] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[Totals]:
    """A sheet for each match."""
    jobs = whole_number("jobs", jobs, 1, MAX_JOBS)
    if executor is not None and scheduler is not None:
        raise InputError("Give an executor or a scheduler, not both.")
    teams = conditions.rules.teams
    done, total = 0, teams * sum(len(match.deals) for match in matches)
    if total > MAX_GAMES:
        raise InputError(f"That makes {total:,} games, and a run is limited to {MAX_GAMES:,}.")
    sheets = [Totals.blank(conditions.rules, len(match.deals)) for match in matches]
    progress = progress or (lambda _done, _total: None)

    def batches() -> Iterator[tuple[Match, Totals, int]]:
        for match, sheet in zip(matches, sheets, strict=True):
            for batch in match.batches(conditions):
                yield batch, sheet, batch.deals.start - match.deals.start

    with ExitStack() as stack:
        workers = max(jobs, _USUAL_WORKERS)
        if scheduler is not None:
            from spades_agents.arena._cluster import dask_cluster

            executor, threads = stack.enter_context(dask_cluster(scheduler))
            workers = max(workers, threads)
        elif executor is None and jobs > 1:
            executor, workers = stack.enter_context(process_pool(jobs, _entrants(matches))), jobs

        kept, to_play = None, batches()
        if record is not None or checkpoint is not None:
            paths = [None if path is None else Path(path) for path in (checkpoint, record)]
            kept = stack.enter_context(open_checkpoint(paths[0], paths[1], _settings(matches, conditions)))
            for part, (_, sheet, first) in zip(kept.finished(), to_play, strict=False):
                sheet.add(part, first)
                done += teams * len(part.deals)
            if done:
                notice = f"Continuing from the {done:,} of {total:,} games that are kept in {kept.name!r}."
                if done == total:
                    notice += " None is played again: if an agent has changed since, choose another file."
                logging.getLogger(__name__).warning(notice)
        progress(done, total)

        to_play, to_add = itertools.tee(to_play)
        work = functools.partial(play_batch, conditions=conditions, recording=record is not None)
        answers = in_order(work, (batch for batch, _, _ in to_play), executor, _AHEAD_PER_WORKER * workers)
        for (part, games), (_, sheet, first) in zip(
            stack.enter_context(closing(answers)), to_add, strict=True
        ):
            if kept:
                kept.add(part, games)
            sheet.add(part, first)
            done += teams * len(part.deals)
            progress(done, total)
    return sheets


def _entrants(matches: Sequence[Match]) -> list[Entrant]:
    return list({id(entrant): entrant for match in matches for entrant in (*match.a, match.b)}.values())


def _settings(matches: Sequence[Match], conditions: Conditions) -> dict[str, Any]:
    """All that decides which games are played, and how they go."""
    return conditions.to_dict() | {
        "agents": [match.names for match in matches],
        "agents' code or weights": [(each.spec, each.fingerprint, each.slow) for each in _entrants(matches)],
        "games": [(match.deals.start, match.deals.stop) for match in matches],
    }
