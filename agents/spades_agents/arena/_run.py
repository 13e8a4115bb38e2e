"""Playing a list of matches to the end, wherever the caller asks."""

import functools
import itertools
import logging
import os
import secrets
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TypedDict

import numpy as np

from spades_agents.arena._checkpoint import open_checkpoint
from spades_agents.arena._games import Work, play_batch
from spades_agents.arena._locks import CannotLock
from spades_agents.arena._matches import MAX_GAMES, Conditions, Match
from spades_agents.arena._reuse import Reused, reuse
from spades_agents.arena._totals import UNPLAYED, Totals
from spades_agents.arena._workers import MAX_JOBS, in_order, process_pool
from spades_env.errors import InputError, choose, whole_number
from spades_env.player import Conduct

_AHEAD_PER_WORKER = 4
_USUAL_WORKERS = 16
MAX_CONCURRENCY = 4096
_MAX_SECONDS = 10**6


class RunOptions(TypedDict, total=False):
    """How games are run and kept."""

    jobs: int
    """Processes to play in. With an `executor` of over 16 workers, how many it has."""
    executor: Executor | None
    scheduler: str | None
    """The address of a Dask scheduler."""
    record: str | os.PathLike[str] | None
    """A file for every game. The same call continues it, by way of a `.checkpoint` file beside it."""
    checkpoint: str | os.PathLike[str] | None
    """A file that keeps finished games, so that the same call continues. Or a folder for a temporary one."""
    fresh: bool
    """Drop any kept games, and start again."""
    resume: bool
    """Reuse kept games without checking that their agents are unchanged. The result counts them."""
    progress: Callable[[int, int], None] | None
    """Called with the games finished and the games in all."""
    concurrency: int
    """How many moves of an `async` agent are awaited at once, in each process."""
    time_limit: float | None
    """Seconds for a move by `act` or `act_many`. One that takes longer stops the run."""
    on_illegal: str
    """`raise`, or `random` to play a random legal action in its place. The result counts them."""


def run(
    matches: Sequence[Match],
    conditions: Conditions,
    *,
    jobs: int = 1,
    executor: Executor | None = None,
    scheduler: str | None = None,
    record: str | os.PathLike[str] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    fresh: bool = False,
    resume: bool = False,
    progress: Callable[[int, int], None] | None = None,
    concurrency: int = Conduct().concurrency,
    time_limit: float | None = None,
    on_illegal: str = "raise",
) -> tuple[list[Totals], int]:
    """The totals of each match, and how many of their games were reused unchecked."""
    jobs, conduct = whole_number("jobs", jobs, 1, MAX_JOBS), _conduct(concurrency, time_limit, on_illegal)
    if executor is not None and scheduler is not None:
        raise InputError("Give an executor or a scheduler, not both.")
    if fresh and resume:
        raise InputError("Choose one of --fresh and --resume.")
    teams = conditions.rules.teams
    total = teams * sum(len(match.deals) for match in matches)
    if total > MAX_GAMES:
        raise InputError(f"That makes {total:,} games, and a run is limited to {MAX_GAMES:,}.")
    _warn_of_waiting_alone(matches)
    progress = progress or (lambda _done, _total: None)
    work = Work(conditions, conduct, secrets.token_hex(8), executor is None, record is not None)

    with ExitStack() as stack:
        workers = max(jobs, _USUAL_WORKERS)
        if scheduler is not None:
            from spades_agents.arena._cluster import dask_cluster

            executor, threads = stack.enter_context(dask_cluster(scheduler, work.run))
            workers = max(workers, threads)
        elif executor is None and jobs > 1:
            entrants = {id(entrant): entrant for match in matches for entrant in match.entrants}
            executor, workers = stack.enter_context(process_pool(jobs, entrants.values())), jobs

        def play(batches: Iterable[Match]) -> Iterator[tuple[Totals, bytes]]:
            job = functools.partial(play_batch, work=work)
            return stack.enter_context(closing(in_order(job, batches, executor, _AHEAD_PER_WORKER * workers)))

        kept, (totals, place, unchecked) = None, Reused.nothing(matches, conditions)
        if record is not None or checkpoint is not None:
            file, games = (None if path is None else Path(path) for path in (checkpoint, record))
            command = [(*match.names, match.deals.start, match.deals.stop) for match in matches]
            try:
                kept = stack.enter_context(open_checkpoint(file, games, conditions.to_dict(), command, fresh))
            except CannotLock as error:
                if games or not (file and file.is_dir()):
                    raise
                warnings.warn(f"This run can't be continued without --checkpoint. {error}", stacklevel=4)
        if kept:
            replay = None if resume else lambda batches: (part for part, _ in play(batches))
            totals, place, unchecked = reuse(kept, matches, conditions, conduct.forgives, replay)
        done = teams * sum(int((each.places != UNPLAYED).sum()) for each in totals)
        unchecked = done if resume else unchecked
        if kept and done:
            notice = f"Continuing from the {done:,} of {total:,} games that are kept in {str(kept.path)!r}."
            logging.getLogger(__name__).warning(notice + (" No others are left to play." * (done == total)))
        progress(done, total)

        to_play, to_add = itertools.tee(
            (batch, match, whole)
            for match, whole in zip(matches, totals, strict=True)
            for gap in match.stretches(whole.places == UNPLAYED)
            for batch in match.batches(gap, conditions, conduct.concurrency)
        )
        answers = play(each[0] for each in to_play)
        for batch, match, whole in to_add:
            try:
                part, lines = next(answers)
            except (InputError, KeyboardInterrupt) as error:
                for deals, part, lines in getattr(error, "_finished_deals", ()):
                    if kept:
                        kept.add(batch.part(deals), part, lines, unchecked)
                raise
            if kept:
                kept.add(batch, part, lines, unchecked)
            whole.add(part, batch.deals.start - match.deals.start, place)
            done, place = done + teams * len(part.deals), place + len(part.deals)
            progress(done, total)
    if record is None:  # then a result doesn't depend on how its run grew
        for whole, before in zip(
            totals, itertools.accumulate((len(each.deals) for each in totals), initial=0), strict=False
        ):
            whole.places = before + np.arange(len(whole.deals))
    return totals, unchecked


def _conduct(concurrency: int, seconds: float | None, on_illegal: str) -> Conduct:
    is_number = isinstance(seconds, int | float) and not isinstance(seconds, bool)
    if seconds is not None and not (is_number and 0 < seconds <= _MAX_SECONDS):
        raise InputError(
            f"time_limit must be seconds, above 0 and up to {_MAX_SECONDS:,}, not {seconds!r:.40}."
        )
    forgives = choose("on_illegal", on_illegal, ("raise", "random")) == "random"
    return Conduct(whole_number("concurrency", concurrency, 1, MAX_CONCURRENCY), seconds, forgives)


def _warn_of_waiting_alone(matches: Sequence[Match]) -> None:
    waiting = (match for match in matches if any(entrant.pace.waits for entrant in match.entrants))
    for name in {entrant.name for match in waiting for entrant in match.entrants if entrant.pace.alone}:
        warnings.warn(
            f"{name!r} has only act(), so its games are played one at a time, even against an async agent. "
            "If it keeps no notes, give it `def fresh(self): return self`.",
            stacklevel=5,
        )
