"""SB3's policy, with a critic that starts from a forecast, and without the cost of distribution objects."""

from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import Tensor, nn

from spades_training.optim import autocast

_ILLEGAL = -1e8


def actor_of(policy: MaskableActorCriticPolicy) -> nn.ModuleList:
    """The layers from an observation to the logits."""
    return nn.ModuleList([*policy.mlp_extractor.policy_net, policy.action_net][::2])


class Policy(MaskableActorCriticPolicy):
    """Takes `TrainingEnv`'s observations. The actor doesn't read the last three values of each.

    If `anchored`, the critic's network gives only a correction to the forecast. `own` replaces the actor.
    """

    entropy = guidance = 0.0
    """Weights of the bonus that SB3 is given in place of the entropy."""

    def __init__(
        self, *args: Any, scale: Any, dtype: torch.dtype, anchored: bool, own: nn.Module | None, **kwargs: Any
    ) -> None:
        self._seen, self._dtype, self._anchored = len(scale) - 3, dtype, anchored
        kwargs["activation_fn"] = nn.ReLU
        super().__init__(*args, **kwargs)
        nn.init.zeros_(self.value_net.weight)
        self._scale: Tensor
        self.register_buffer("_scale", torch.tensor(scale), persistent=False)
        self.own = own
        self.entropies: list[float] = []
        """In nats, for each batch since this was last emptied."""
        if own is not None:
            self.optimizer = self.optimizer_class(self.parameters(), lr=0.0, **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _build_mlp_extractor(self) -> None:
        super()._build_mlp_extractor()
        layers: Any = self.mlp_extractor.policy_net
        layers[0] = nn.Linear(self._seen, layers[0].out_features)

    def _run(self, layers: Any, observations: Tensor) -> Tensor:
        inputs = layers[0].in_features
        hidden = observations[:, :inputs].to(self._dtype)
        for depth, layer in enumerate(layers):
            # Scaling the first weights gives the float32 observation's result, for far less work.
            weight = layer.weight if depth else layer.weight * self._scale[:inputs]
            hidden = hidden.relu_() if depth else hidden
            hidden = nn.functional.linear(hidden, weight.to(self._dtype), layer.bias.to(self._dtype))
        return hidden.float()

    def log_probabilities(self, observations: Tensor, masks: Any) -> Tensor:
        """(N, A), from N observations and their action masks."""
        legal = torch.as_tensor(masks, device=observations.device).view(len(observations), -1).bool()
        if self.own is None:
            logits = self._run(actor_of(self), observations)
        else:
            with autocast(self._dtype, str(observations.device)):
                logits = self.own(observations[:, : self._seen] * self._scale[: self._seen])
        return logits.where(legal, _ILLEGAL).log_softmax(1)

    def predict_values(self, obs: Any) -> Tensor:
        """(N, 1): the critic's values."""
        values = self._run([*self.mlp_extractor.value_net, self.value_net][::2], obs)
        forecasts = obs[:, self._seen :].float() @ self._scale[self._seen :, None]
        return values + forecasts if self._anchored else values

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """An action for each observation, with its value and the action's log-probability."""
        logs = self.log_probabilities(obs, action_masks)
        # One random number a table. A CPU sums in order, so an illegal action adds exactly nothing.
        sums = logs.softmax(1).cpu().cumsum(1)
        drawn = (sums < sums[:, -1:] * (1 - torch.rand(len(sums), 1))).sum(1).to(logs.device)
        actions = logs.argmax(1) if deterministic else drawn
        return actions, self.predict_values(obs), logs.gather(1, actions[:, None])[:, 0]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Values, the actions' log-probabilities, and the bonus that SB3 takes for the entropy."""
        logs = self.log_probabilities(obs, action_masks)
        taken, guided = (logs.gather(1, each.long()[:, None])[:, 0] for each in (actions, obs[:, self._seen]))
        entropy = -(logs.softmax(1) * logs).sum(1)
        self.entropies.append(entropy.mean().item())
        bonus = self.guidance * guided + self.entropy * entropy
        return self.predict_values(obs), taken, bonus
