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
from typing import TypeAlias, TypedDict

import numpy as np

from spades_agents.arena._checkpoint import Checkpoint, open_checkpoint
from spades_agents.arena._games import Work, play_batch
from spades_agents.arena._locks import CannotLock
from spades_agents.arena._matches import MAX_GAMES, Conditions, Match
from spades_agents.arena._reuse import Reused, reuse
from spades_agents.arena._totals import UNPLAYED, Totals
from spades_agents.arena._workers import MAX_JOBS, in_order, process_pool
from spades_env.errors import InputError, choose, whole_number
from spades_env.seats.player import Conduct

_AHEAD_PER_WORKER = 4
_USUAL_WORKERS = 16
MAX_CONCURRENCY = 4096
_MAX_SECONDS = 10**6

Progress: TypeAlias = Callable[[int, int], None]
Play: TypeAlias = Callable[[Iterable[Match]], Iterator[tuple[Totals, bytes]]]
"""Plays batches, and gives each one's totals and record lines in order."""


class RunOptions(TypedDict, total=False):
    """How games are run and kept."""

    jobs: int
    """Processes to play in. With an `executor` of over 16 workers, how many it has."""
    executor: Executor | None
    """A `concurrent.futures` executor to play on."""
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
    """Play the matches, with the options that `RunOptions` describes.

    Returns:
        The totals of each match, and how many of their games were reused unchecked.
    """
    jobs, conduct = whole_number("jobs", jobs, 1, MAX_JOBS), _conduct(concurrency, time_limit, on_illegal)
    if executor is not None and scheduler is not None:
        raise InputError("Give an executor or a scheduler, not both.")
    if fresh and resume:
        raise InputError("Choose one of --fresh and --resume.")
    if (games := conditions.rules.teams * sum(len(match.deals) for match in matches)) > MAX_GAMES:
        raise InputError(f"That makes {games:,} games, and a run is limited to {MAX_GAMES:,}.")
    _warn_of_serial_agents(matches)
    work = Work(conditions, conduct, secrets.token_hex(8), executor is None, record is not None)
    with ExitStack() as stack:
        play = _start_workers(stack, matches, work, jobs, executor, scheduler)
        kept = _open_checkpoint(stack, matches, conditions, checkpoint, record, fresh)
        tally = _Tally(matches, work, kept, progress)
        tally.reuse_kept(play, resume)
        tally.play_the_rest(play)
    if record is None:  # then a result doesn't depend on how its run grew
        tally.number_in_order()
    return tally.totals, tally.unchecked


class _Tally:
    """A run's totals so far. Each batch that is added also goes to the checkpoint, if there is one."""

    def __init__(
        self, matches: Sequence[Match], work: Work, kept: Checkpoint | None, progress: Progress | None
    ) -> None:
        self._matches, self._work, self._kept, self._progress = matches, work, kept, progress
        self._teams = work.conditions.rules.teams
        self.totals, self._deals_kept, self.unchecked = Reused.nothing(matches, work.conditions)
        self._done, self._games = 0, self._teams * sum(len(match.deals) for match in matches)

    def reuse_kept(self, play: Play, resume: bool) -> None:
        """Take in the checkpoint's games. Unless `resume`, a sample of them is played again first."""
        if self._kept:
            replay = None if resume else lambda batches: (part for part, _ in play(batches))
            self.totals, self._deals_kept, unchecked = reuse(
                self._kept, self._matches, self._work.conditions, self._work.conduct.forgives, replay
            )
            self._done = self._teams * sum(int((each.places != UNPLAYED).sum()) for each in self.totals)
            self.unchecked = self._done if resume else unchecked
        if self._kept and self._done:
            logging.getLogger(__name__).warning(
                f"Continuing from the {self._done:,} of {self._games:,} games that are kept in "
                f"{str(self._kept.path)!r}." + " No others are left to play." * (self._done == self._games)
            )
        self._report()

    def play_the_rest(self, play: Play) -> None:
        """Play every deal that has no totals yet."""
        to_play, to_add = itertools.tee(
            (batch, match, whole)
            for match, whole in zip(self._matches, self.totals, strict=True)
            for gap in match.stretches(whole.places == UNPLAYED)
            for batch in match.batches(gap, self._work.conditions, self._work.conduct.concurrency)
        )
        outcomes = play(batch for batch, _, _ in to_play)
        for batch, match, whole in to_add:
            try:
                part, lines = next(outcomes)
            except (InputError, KeyboardInterrupt) as error:
                for deals, part, lines in getattr(error, "_finished_deals", ()):
                    self._keep(batch.part(deals), part, lines)
                raise
            self._keep(batch, part, lines)
            whole.add(part, batch.deals.start - match.deals.start, self._deals_kept)
            self._deals_kept += len(part.deals)
            self._done += self._teams * len(part.deals)
            self._report()

    def number_in_order(self) -> None:
        """Give the deals the places that they would have in the record of an unbroken run."""
        before = 0
        for whole in self.totals:
            whole.places = before + np.arange(len(whole.deals))
            before += len(whole.deals)

    def _keep(self, batch: Match, part: Totals, lines: bytes) -> None:
        if self._kept:
            self._kept.add(batch, part, lines, self.unchecked)

    def _report(self) -> None:
        if self._progress:
            self._progress(self._done, self._games)


def _start_workers(
    stack: ExitStack,
    matches: Sequence[Match],
    work: Work,
    jobs: int,
    executor: Executor | None,
    scheduler: str | None,
) -> Play:
    """A function that plays batches on the run's workers, if it has any. They last as long as `stack`."""
    workers = max(jobs, _USUAL_WORKERS)
    if scheduler is not None:
        from spades_agents.arena._cluster import dask_cluster

        executor, threads = stack.enter_context(dask_cluster(scheduler, work.run))
        workers = max(workers, threads)
    elif executor is None and jobs > 1:
        entrants = {id(entrant): entrant for match in matches for entrant in match.entrants}
        executor, workers = stack.enter_context(process_pool(jobs, entrants.values())), jobs
    job, ahead = functools.partial(play_batch, work=work), _AHEAD_PER_WORKER * workers
    return lambda batches: stack.enter_context(closing(in_order(job, batches, executor, ahead)))


def _open_checkpoint(
    stack: ExitStack,
    matches: Sequence[Match],
    conditions: Conditions,
    checkpoint: str | os.PathLike[str] | None,
    record: str | os.PathLike[str] | None,
    fresh: bool,
) -> Checkpoint | None:
    """None if the run keeps nothing: none was asked for, or a temporary one can't be locked."""
    if record is None and checkpoint is None:
        return None
    file, games = (None if path is None else Path(path) for path in (checkpoint, record))
    command = [(*match.names, match.deals.start, match.deals.stop) for match in matches]
    try:
        return stack.enter_context(open_checkpoint(file, games, conditions.to_dict(), command, fresh))
    except CannotLock as error:
        if games or not (file and file.is_dir()):
            raise
        warnings.warn(f"This run can't be continued without --checkpoint. {error}", stacklevel=5)
        return None


def _conduct(concurrency: int, seconds: float | None, on_illegal: str) -> Conduct:
    is_number = isinstance(seconds, int | float) and not isinstance(seconds, bool)
    if seconds is not None and not (is_number and 0 < seconds <= _MAX_SECONDS):
        raise InputError(
            f"time_limit must be seconds, above 0 and up to {_MAX_SECONDS:,}, not {seconds!r:.40}."
        )
    forgives = choose("on_illegal", on_illegal, ("raise", "random")) == "random"
    return Conduct(whole_number("concurrency", concurrency, 1, MAX_CONCURRENCY), seconds, forgives)


def _warn_of_serial_agents(matches: Sequence[Match]) -> None:
    waiting = (match for match in matches if match.pace.is_async)
    for name in {entrant.name for match in waiting for entrant in match.entrants if entrant.pace.serial}:
        warnings.warn(
            f"{name!r} has only act(), so its games are played one at a time, even against an async agent. "
            "If it keeps no notes, give it `def fresh(self): return self`.",
            stacklevel=5,
        )
