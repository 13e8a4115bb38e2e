"""Which kept games a run may count as its own: those of unchanged agents, who play a sample of them alike."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from spades_agents.arena._checkpoint import Checkpoint, KeptBatch, Stale
from spades_agents.arena._fingerprints import matches_version_1
from spades_agents.arena._matches import Conditions, Match
from spades_agents.arena._totals import SAMPLE_DEALS, UNPLAYED, Totals
from spades_agents.loading.versions import without_versions

_SAMPLE_SHARE = 1 / 8
_SLOW_SAMPLE_DEALS = 2
_WAYS_OUT = "To reuse them regardless, add --resume. To start again, add --fresh."

Replay = Callable[[list[Match]], Iterable[Totals]]


class Reused(NamedTuple):
    """What a run takes from its checkpoint."""

    totals: list[Totals]
    """For each match."""
    deals: int
    """How many the checkpoint holds, which the next batch follows in the record."""
    unchecked: int = 0
    """How many games an earlier run took on unchecked, and then added to."""

    @classmethod
    def nothing(cls, matches: Sequence[Match], conditions: Conditions) -> "Reused":
        """For a run that starts from the beginning."""
        return cls([Totals.blank(conditions.rules, len(match.deals)) for match in matches], 0)


def reuse(
    kept: Checkpoint, matches: Sequence[Match], conditions: Conditions, forgives: bool, replay: Replay | None
) -> Reused:
    """The games in a checkpoint. Without `replay`, the agents go unchecked."""
    try:
        if kept.temporary and replay is None:
            kept.take_back()
        return _checked(kept, matches, conditions, forgives, replay)
    except Stale as error:
        if not kept.temporary or kept.has_record:
            raise
        kept.set_aside()
        reason = str(error).removesuffix(_WAYS_OUT)
        notice = f"{reason}Starting again. To reuse them regardless, stop this run and add --resume."
        logging.getLogger(__name__).warning(notice)
        return Reused.nothing(matches, conditions)


def _checked(
    kept: Checkpoint, matches: Sequence[Match], conditions: Conditions, forgives: bool, replay: Replay | None
) -> Reused:
    totals, held, unchecked = Reused.nothing(matches, conditions)
    numbers = {match.names: number for number, match in enumerate(matches)}
    changed_agent = {}  # by match and what is kept of its agents
    samples: dict[int, list[KeptBatch]] = {}
    labels = {name for match in matches for name in match.names}
    for stored in kept.finished():
        batch = stored.with_versions(labels)
        place, held = held, held + len(batch.deals)
        if batch.names not in numbers:
            raise _other(kept, "agents", "it has games of {!r} against {!r}".format(*batch.names))
        match, whole = matches[number := numbers[batch.names]], totals[number]
        first = batch.deals.start - match.deals.start
        free = whole.places[max(first, 0) : max(first + len(batch.deals), 0)] == UNPLAYED
        if free.sum() < len(batch.deals):
            if match.a.is_partnership:
                continue  # these deals are shared out anew when the field or the games grow
            raise _other(kept, "games", "it has more than are asked for now")
        if batch.weights != [list(match.a.weights), list(match.b.weights)]:
            raise _other(kept, "agents", "a mix had other weights")
        if renewed := _other_version(batch, match):
            raise _other(kept, "agents", f"its games were not played by this version of {renewed!r}")
        if batch.totals.substituted.any() and not forgives:
            raise _other(kept, "on_illegal", "illegal actions were replaced in its games")
        if replay and (key := (number, repr(batch.agents))) not in changed_agent:
            changed_agent[key] = _changed_agent(batch, match)
        if replay and (changed := changed_agent[key]):
            raise Stale(
                f"The games in {kept.path} were played by {changed!r} with other code or weights. {_WAYS_OUT}"
            )
        unchecked = max(unchecked, batch.unchecked)
        whole.add(batch.totals, first, place)
        # The first batch and the latest, since an agent may have changed between them.
        sample = samples.setdefault(number, [])
        sample[1:] = [batch]
    if replay:
        _replay_samples(kept, matches, totals, samples, replay)
    return Reused(totals, held, unchecked)


def _other(kept: Checkpoint, setting: str, reason: str) -> Stale:
    return Stale(
        f"{kept.path} holds a run with other settings ({setting}): {reason}. A run can grow by more games or "
        "more agents, in the same order. Choose another name, or start again with --fresh."
    )


def _other_version(batch: KeptBatch, match: Match) -> str | None:
    """An entrant whose label hides a change of version. Not even `resume` allows that."""
    kept = [spec for spec, *_ in batch.agents if spec]
    for entrant in match.entrants:
        spec = entrant.spec
        if spec and spec not in kept and without_versions(spec) in map(without_versions, kept):
            return entrant.name
    return None


def _changed_agent(batch: KeptBatch, match: Match) -> str | None:
    for place, entrant in enumerate(match.entrants):
        if batch.version == 1:
            prints = [digest for spec, digest, _ in batch.agents if spec == entrant.spec]
            same = any(matches_version_1(entrant.agent, entrant.spec, digest) for digest in prints)
        else:
            same = batch.agents[place : place + 1] == [[entrant.spec, entrant.fingerprint]]
        if not same:
            return entrant.name
    return None


def _replay_samples(
    kept: Checkpoint,
    matches: Sequence[Match],
    totals: Sequence[Totals],
    samples: dict[int, list[KeptBatch]],
    replay: Replay,
) -> None:
    """Play again a few deals of each agent's, from the quickest match that it has."""
    parts: list[tuple[Match, Totals]] = []
    checked: set[int] = set()
    for number in sorted(samples, key=lambda n: sum(entrant.pace.slow for entrant in matches[n].entrants)):
        match, batches = matches[number], samples[number]
        if checked >= (entrants := {id(entrant) for entrant in match.entrants}):
            continue
        checked |= entrants
        most = _SLOW_SAMPLE_DEALS if match.pace.slow else SAMPLE_DEALS
        wanted = min(most, math.ceil(_SAMPLE_SHARE * np.count_nonzero(totals[number].places != UNPLAYED)))
        share = max(wanted // len(batches), 1)
        parts += [(match.part(batch.deals[:share]), batch.totals) for batch in batches]
    for (match, before), now in zip(parts, replay([match for match, _ in parts]), strict=True):
        same_moves = before.moves[: len(now.moves)] in ([], now.moves)
        if not (same_moves and np.array_equal(before.deals[: len(now.deals)], now.deals)):
            a, b = match.names
            raise Stale(
                f"The games in {kept.path} don't repeat: {a!r} or {b!r} now plays other moves. One of them "
                f"has changed, or takes its randomness from elsewhere than view.seed. {_WAYS_OUT}"
            )
