"""Ad hoc teamwork: an agent beside partners that it hasn't trained with, compared with a reference agent."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np

from spades_agents.arena._entrants import Side
from spades_agents.arena._export import as_csv, cells_of, plain
from spades_agents.arena._figures import Score
from spades_agents.arena._matches import Conditions, Match
from spades_agents.arena._run import RunOptions, run
from spades_agents.arena._sides import EntrantLoader
from spades_agents.arena._statistics import Floats, Interval, margin_gap_interval, win_rate_gap_interval
from spades_agents.arena._totals import HANDS, MARGIN, WHOLE_WIN, WINS
from spades_agents.loading.loader import AgentLike
from spades_env import InputError

# Other opponents or other held-out partners make a new version of the test.
TEAMWORK_VERSION = 1
OPPONENTS = "pretrained-v1"
_FORMAT_VERSION = 1
_TEAMS = 2


@dataclass(frozen=True)
class Difference:
    """One agent's figures less another's, with 95% intervals that pair the two deal by deal."""

    win_rate: float
    win_rate_ci: Interval
    margin_per_hand: float
    margin_per_hand_ci: Interval


@dataclass(frozen=True)
class PairedScore(Score):
    """An agent's score, with that of the reference agent in its place on the same deals."""

    reference_score: Score
    difference: Difference
    """The agent's less the reference's."""

    @staticmethod
    def _between(own: Floats, reference: Floats) -> "PairedScore":
        """From (partners, deals, 5) totals. The partners share the deals, so each deal counts only once."""
        partners, both = len(own), (own.sum(axis=0), reference.sum(axis=0))
        mine, theirs = (Score._of(deals, _TEAMS, partners) for deals in both)
        difference = Difference(
            mine.win_rate - theirs.win_rate,
            win_rate_gap_interval(*(deals[:, WINS] / (WHOLE_WIN * _TEAMS * partners) for deals in both)),
            mine.margin_per_hand - theirs.margin_per_hand,
            margin_gap_interval(*((deals[:, MARGIN], deals[:, HANDS]) for deals in both)),
        )
        return PairedScore(**vars(mine), reference_score=theirs, difference=difference)


@dataclass(frozen=True)
class TeamworkResults(PairedScore):
    """What `teamwork` returns. Its own figures are those of the agent over all the partners."""

    agent: str
    reference: str
    opponents: str
    partners: dict[str, PairedScore] = field(repr=False)
    """By name. They are synthetic: programs, and not models of people."""
    conditions: Conditions = field(repr=False)
    """The `rules`, `seed`, `truncate_after` and `episode`."""
    fingerprints: dict[str, str] = field(repr=False)
    """By agent: a digest of its sources and its weights."""
    teamwork: int = field(repr=False)
    """The version of the test, which fixes the partners and the opponents."""
    illegal_actions: int = field(repr=False)
    """Answers that `on_illegal="random"` replaced."""
    resumed_unchecked: int = field(repr=False)
    """Games that `resume` reused without checking their agents."""

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON values. An infinite bound is None."""
        content = plain(self)
        del content["conditions"]
        about = {"format": "spades-teamwork", "version": _FORMAT_VERSION, "synthetic_partners": True}
        return about | self.conditions.to_dict() | content

    def to_json(self) -> str:
        """`to_dict` as one line of JSON."""
        return json.dumps(self.to_dict())

    def to_csv(self) -> str:
        """Rows for the agent, the reference and their difference: beside each partner, and then `all`."""
        rows = []
        for partner, paired in (*self.partners.items(), ("all", self)):
            own = Score(**{name: getattr(paired, name) for name in vars(paired.reference_score)})
            for kind, agent, figures in (
                ("agent", self.agent, own),
                ("reference", self.reference, paired.reference_score),
                ("difference", self.agent, paired.difference),
            ):
                names = {"kind": kind, "agent": agent, "partner": partner, "opponent": self.opponents}
                rows.append(names | cells_of(figures))
        about = {
            "teamwork": self.teamwork,
            "synthetic_partners": True,
            "illegal_actions": self.illegal_actions,
        }
        return as_csv(rows, about, self.conditions, _FORMAT_VERSION, self.resumed_unchecked)


def teamwork(
    agent: AgentLike,
    games: int | None = None,
    seed: int | None = 0,
    *,
    reference: AgentLike = "pretrained",
    truncate_after: int = 100,
    episode: str = "game",
    trust: bool = False,
    **options: Unpack[RunOptions],
) -> TeamworkResults:
    """Seat an agent beside each held-out synthetic partner, against `pretrained-v1`, in the standard game.

    Then `reference` takes its seat. Both play the same duplicate deals beside every partner.

    Args:
        agent: An agent for one seat, or a spec as `spades_agents.load` takes it.
        games: Beside each partner, rounded up to whole deals. 1,000 by default.
        seed: Decides the deals. None draws one, which the results name.
        reference: The agent to compare it with.
        truncate_after: The hands after which a game goes to the leader.
        episode: `game`, or `hand` for single hands.
        trust: As for `spades_agents.load`.
        options: How the games are run and kept: see `RunOptions`.

    Returns:
        Both agents' scores and their paired difference, beside each partner and over all of them.

    Raises:
        InputError: If `agent` or `reference` is a team, or can't play the standard game.
        AgentError: If an agent raises or plays illegally.
    """
    from spades_agents.partners import HELD_OUT

    conditions, deals, _ = Conditions.of("standard", seed, truncate_after, episode).dealing(games, None)
    with EntrantLoader(conditions.rules, trust, options) as loader:
        tested, yardstick = loader.entrant(agent), loader.entrant(reference)
        for entrant in (each for each in (tested, yardstick) if each.members):
            raise InputError(f"Teamwork tests one seat's agent, but {entrant.name!r} is already a team.")
        if tested.name == yardstick.name:
            tested = replace(tested, name=f"{tested.name} (tested)")
        partners, opponents = list(map(loader.entrant, HELD_OUT)), Side((loader.entrant(OPPONENTS),))
        matches = [
            Match(Side((one, other)), opponents, deals) for one in (tested, yardstick) for other in partners
        ]
        totals, unchecked = run(matches, conditions, **options)
    own, theirs = np.split(np.array([each.in_points(conditions.point) for each in totals]), 2)
    return TeamworkResults(
        **vars(PairedScore._between(own, theirs)),
        agent=tested.name,
        reference=yardstick.name,
        opponents=OPPONENTS,
        partners={name: PairedScore._between(own[[n]], theirs[[n]]) for n, name in enumerate(HELD_OUT)},
        conditions=conditions,
        fingerprints={each.name: each.fingerprint for match in matches for each in match.entrants},
        teamwork=TEAMWORK_VERSION,
        illegal_actions=sum(int(each.substituted.sum()) for each in totals),
        resumed_unchecked=unchecked,
    )
