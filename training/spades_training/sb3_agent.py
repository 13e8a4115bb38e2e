"""A user's own MaskablePPO model as an agent."""

import copy
import os
import zipfile
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.distributions import make_masked_proba_distribution

from spades_agents.policy import PolicyAgent
from spades_env.encodings import NAMES, Encoding, as_encoding
from spades_env.errors import InputError
from spades_env.rules import Rules

_NORMALISED = (
    "This model learned from observations that VecNormalize changed, so it would play badly on "
    "plain ones. They are already scaled: train with norm_obs=False."
)


class ModelAgent(PolicyAgent):
    """Plays a MaskablePPO model's likeliest legal action, at many tables in one call.

    Args:
        model: Trained on observations that VecNormalize didn't change.
        encoding: Needed only for one of your own. A built-in one is recognised by the model's spaces.
    """

    def __init__(self, model: MaskablePPO, encoding: Any = None) -> None:
        if not isinstance(model, MaskablePPO):
            raise InputError(f"ModelAgent takes a MaskablePPO model, not {type(model).__name__}.")
        normalizer = model.get_vec_normalize_env()
        if encoding is None and normalizer is not None and normalizer.norm_obs:
            raise InputError(_NORMALISED)
        last, space = model._last_obs, model.observation_space
        was_wrapped = model._last_original_obs is not None and isinstance(last, np.ndarray)
        if encoding is None and was_wrapped and not all(map(space.contains, np.asarray(last, space.dtype))):
            raise InputError(_NORMALISED)
        # Only the policy is kept, since a model with its environment may not pickle.
        self._policy = model.policy
        self._choices = NAMES if encoding is None else (encoding,)

    def _encoding_for(self, rules: Rules) -> Encoding:
        """A model doesn't record its encoding, so the one that fits its spaces is chosen."""
        if not hasattr(self, "_encoding") or self._encoding.rules != rules:
            self._encoding = self._fitting(rules)
        return self._encoding

    def _fitting(self, rules: Rules) -> Encoding:
        shape, actions = self._policy.observation_space.shape, getattr(self._policy.action_space, "n", None)
        encodings = []
        for choice in self._choices:
            # Not every built-in encoding suits every table.
            with suppress(*[InputError] * (len(self._choices) > 1)):
                encodings.append(as_encoding(choice, rules))
        for encoding in encodings:
            if (shape, actions) == ((encoding.size,), encoding.num_actions):
                return encoding
        for encoding in encodings:
            if (
                shape
                and len(shape) == 1
                and actions == encoding.num_actions
                and shape[0] % encoding.size == 0
            ):
                raise InputError(
                    f"This model takes {shape[0] // encoding.size} {encoding.name} observations at once, as "
                    "VecFrameStack gives them, and an agent is shown one. Use the history encoding instead."
                )
        offers = "; ".join(f"{each.name} has ({each.size},) and {each.num_actions}" for each in encodings)
        raise InputError(
            f"This model takes observations of shape {shape} and has {actions} actions, which fits no "
            f"encoding under these rules ({rules}): {offers}. Choose the rules that it was trained on."
        )

    def _logits(self, observations: NDArray[Any], masks: NDArray[Any]) -> NDArray[Any]:
        if self._policy.observation_space.dtype == np.int8:
            observations = np.rint(observations / self._encoding.scale)
        policy = self._policy
        policy.set_training_mode(False)
        # `get_distribution` would keep its answer on the policy, where threads would share it.
        with torch.no_grad():
            batch = torch.as_tensor(observations, device=policy.device)
            own = copy.copy(policy)
            own.action_dist = copy.copy(policy.action_dist)
            choices: Any = own.get_distribution(batch)
        return np.where(masks, choices.distribution.logits.cpu().numpy(), -np.inf)

    def __getstate__(self) -> dict[str, Any]:
        """Without the last distribution that learning left on the policy, which torch can't copy."""
        policy = copy.copy(self._policy)
        policy.action_dist = make_masked_proba_distribution(policy.action_space)
        return vars(self) | {"_policy": policy}


def load_model(path: str | os.PathLike[str]) -> ModelAgent:
    """The agent in a file that `MaskablePPO.save` wrote. Loading it runs any code that it holds."""
    try:
        with open(path, "rb") as file:
            return ModelAgent(MaskablePPO.load(file, device="cpu"))
    except (ValueError, KeyError, TypeError, AssertionError, RuntimeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, or not a MaskablePPO model: {error!s:.200}") from None
