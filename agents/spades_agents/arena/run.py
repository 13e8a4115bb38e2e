"""Playing a list of matches to the end. Every contest is such a run."""

import itertools
import logging
import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import NamedTuple, TypedDict

import numpy as np

from spades_agents.arena.matches import MAX_GAMES, Conditions, Match
from spades_agents.arena.play import UNPLAYED, Totals, salvaged
from spades_agents.arena.store import open_store
from spades_agents.arena.workers import MAX_JOBS, Workers
from spades_env.errors import InputError, choose, unknown, whole_number
from spades_env.seats.sitting import Conduct

MAX_CONCURRENCY = 4096
_MAX_SECONDS = 10**6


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


class Outcome(NamedTuple):
    """A finished run."""

    matches: Sequence[Match]
    totals: Sequence[Totals]
    """For each match."""
    conditions: Conditions
    """Those that it was played under: a run that continues keeps the deals that it began on."""
    unchecked: int
    """How many of its games were reused without checking their agents."""


def run(matches: Sequence[Match], conditions: Conditions, options: RunOptions) -> Outcome:
    """Play whatever the run's checkpoint doesn't hold of the matches, keeping each batch as it ends."""
    teams = conditions.rules.teams
    games = teams * sum(len(match.deals) for match in matches)
    jobs, conduct = _checked(options, games)
    _warn_of_serial_agents(matches)
    record, progress = options.get("record"), options.get("progress") or (lambda *_: None)
    checkpoint, fresh = options.get("checkpoint"), options.get("fresh", False)

    with (
        Workers(conduct, recording=record is not None) as workers,
        open_store(checkpoint, record, matches, conditions, fresh) as store,
    ):
        workers.start(matches, jobs, options.get("executor"), options.get("scheduler"))
        totals = store.reuse(conduct.forgives, replay=None if options.get("resume") else workers.play)
        if done := teams * sum(int((whole.places != UNPLAYED).sum()) for whole in totals):
            logging.getLogger(__name__).warning(
                f"Continuing from the {done:,} of {games:,} games that are kept in {str(store.path)!r}."
                + " No others are left to play." * (done == games)
            )
        progress(done, games)

        to_play, to_add = itertools.tee(
            (batch, batch.deals.start - match.deals.start, whole)
            for match, whole in zip(matches, totals, strict=True)
            for gap in match.stretches(whole.places == UNPLAYED)
            for batch in match.batches(gap, conditions, conduct.concurrency)
        )
        outcomes = workers.play((batch for batch, _, _ in to_play), store.conditions)
        for batch, first, whole in to_add:
            try:
                played = next(outcomes)
            except (InputError, KeyboardInterrupt) as error:
                for part in salvaged(error):
                    store.add(batch.part(part.deals), part)
                raise
            whole.add(played.totals, first, place=store.add(batch, played))
            progress(done := done + teams * len(batch.deals), games)

    if record is None:  # number the deals as an unbroken run would, so that a result doesn't show how it grew
        starts = itertools.accumulate((len(match.deals) for match in matches), initial=0)
        for whole, start in zip(totals, starts, strict=False):
            whole.places = start + np.arange(len(whole.deals))
    return Outcome(matches, totals, store.conditions, store.unchecked)


def _checked(options: RunOptions, games: int) -> tuple[int, Conduct]:
    """The number of jobs, and how agents are treated."""
    for name in options.keys() - RunOptions.__annotations__.keys():
        raise unknown("option", name, RunOptions.__annotations__)
    if options.get("executor") is not None and options.get("scheduler") is not None:
        raise InputError("Give an executor or a scheduler, not both.")
    if options.get("fresh") and options.get("resume"):
        raise InputError("Choose one of --fresh and --resume.")
    if games > MAX_GAMES:
        raise InputError(f"That makes {games:,} games, and a run is limited to {MAX_GAMES:,}.")
    seconds = options.get("time_limit")
    is_number = isinstance(seconds, int | float) and not isinstance(seconds, bool)
    if seconds is not None and not (is_number and 0 < seconds <= _MAX_SECONDS):
        raise InputError(
            f"time_limit must be seconds, above 0 and up to {_MAX_SECONDS:,}, not {seconds!r:.40}."
        )
    at_once = options.get("concurrency", Conduct().concurrency)
    forgives = choose("on_illegal", options.get("on_illegal", "raise"), ("raise", "random")) == "random"
    conduct = Conduct(whole_number("concurrency", at_once, 1, MAX_CONCURRENCY), seconds, forgives)
    return whole_number("jobs", options.get("jobs", 1), 1, MAX_JOBS), conduct


def _warn_of_serial_agents(matches: Sequence[Match]) -> None:
    waiting = (match for match in matches if match.pace.is_async)
    for name in {entrant.name for match in waiting for entrant in match.entrants if entrant.pace.serial}:
        warnings.warn(
            f"{name!r} has only act(), so its games are played one at a time, even against an async agent. "
            "If it keeps no notes, give it `def fresh(self): return self`.",
            stacklevel=4,
        )
