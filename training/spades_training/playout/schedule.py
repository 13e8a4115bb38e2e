"""What changes as a playout run goes on: its stage, the critic's part, and the learning rate."""

from dataclasses import dataclass

import numpy as np

from spades_training.playout.gather import GatherSettings
from spades_training.playout.results import Shaping
from spades_training.recipe import Recipe

_IMITATION_POINTS = 25.0
_MOST_SCRIPTED = 0.9
"""The share of a short run that an `auto` scripted stage takes. The rest lets it meet the pool."""
_RATE_FOR_NEW_WEIGHTS, _RATE_FOR_TRAINED_WEIGHTS = 0.01, 0.001
_RATE_AFTER_WARM_UP = 0.45
"""With an `auto` scripted stage, what the warm-up multiplies the learning rate by."""


@dataclass(frozen=True)
class Schedule:
    """A run at one moment."""

    recipe: Recipe
    steps: int
    """Decisions so far, on all ranks."""
    is_new: bool = True
    """False if the network began as the weights of `init`."""

    @property
    def trains_critic(self) -> bool:
        """A short run would never consult its critic, so it doesn't pay for one."""
        return self._warmed >= 0.5

    @property
    def trusts_critic(self) -> bool:
        return self._warmed >= 1

    def settings(self, progress: float, has_critic: bool) -> GatherSettings:
        config = self.recipe.playout
        settings = GatherSettings(
            scripted=False,
            imitate=False,
            guidance=0.0,
            winning=config.winning,
            smoothing=config.smoothing,
            temperature=config.temperature,
            explore=config.explore,
            shaping=Shaping(**config.shaping),
            ending=config.ending,
            trace=config.trace,
            measured=config.measured,
        )
        if config.target == "imitation":
            return settings._replace(scripted=True, imitate=True, guidance=_IMITATION_POINTS, winning=0.0)
        done = self._scripted_done(progress)
        if done >= 1:
            return settings._replace(horizon=config.horizon if has_critic and self.trusts_critic else 0)
        nil = settings.shaping.nil - config.nil_caution * self.recipe.rules.nil_points
        return settings._replace(
            scripted=True,
            guidance=config.guidance * (1 - done) ** 2,
            winning=config.winning * done,  # points are less noisy than winning chances, so they come first
            follow=config.follow * min(1.0, 3 * done),
            shaping=settings.shaping._replace(nil=nil),
        )

    def learning_rate(self, progress: float) -> float:
        config = self.recipe.playout
        usual = _RATE_FOR_NEW_WEIGHTS if self.is_new else _RATE_FOR_TRAINED_WEIGHTS
        rate = usual if config.learning_rate == "auto" else config.learning_rate
        shares = {0.0: 1.0, 1.0: config.final_learning_rate}
        if self.is_new and config.target == "playouts":
            if config.scripted == "auto":
                rate *= 1 - (1 - _RATE_AFTER_WARM_UP) * self._warmed
            elif config.scripted:
                shares[config.scripted] = config.handover_learning_rate
        corners = np.array(sorted(shares.items()))
        return rate * float(np.interp(progress, corners[:, 0], corners[:, 1]))

    @property
    def _warmed(self) -> float:
        """The share of the warm-up that is over. Trained weights need none."""
        warm_up = self.recipe.playout.warm_up
        return self.steps / warm_up if self.is_new and self.steps < warm_up else 1.0

    def _scripted_done(self, progress: float) -> float:
        share = self.recipe.playout.scripted
        if share == "auto":
            return max(progress / _MOST_SCRIPTED, self._warmed)
        return progress / share if share and self.is_new else 1.0
