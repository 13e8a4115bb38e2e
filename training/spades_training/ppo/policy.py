"""SB3's policy, with a critic that sees the hidden cards and without the cost of distribution objects."""

from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import Tensor, nn

_ILLEGAL = -1e8


class Policy(MaskableActorCriticPolicy):
    """Takes `TrainingEnv`'s observations. The actor reads only the first `len(scale)` values of each."""

    def __init__(self, *args: Any, scale: Any, dtype: torch.dtype, **kwargs: Any) -> None:
        self._seen, self._dtype = len(scale), dtype
        super().__init__(*args, activation_fn=nn.ReLU, **kwargs)
        self._scale: Tensor
        self.register_buffer("_scale", torch.ones(self.features_dim), persistent=False)
        self._scale[: self._seen] = torch.as_tensor(scale)

    def _build_mlp_extractor(self) -> None:
        super()._build_mlp_extractor()
        self.mlp_extractor.policy_net[0] = nn.Linear(self._seen, self.mlp_extractor.policy_net[0].out_features)

    @property
    def actor(self) -> list[nn.Linear]:
        return [*self.mlp_extractor.policy_net[::2], self.action_net]

    @property
    def critic(self) -> list[nn.Linear]:
        return [*self.mlp_extractor.value_net[::2], self.value_net]

    def _run(self, layers: list[nn.Linear], observations: Tensor) -> Tensor:
        inputs = layers[0].in_features
        hidden = observations[:, :inputs].to(self._dtype)
        for depth, layer in enumerate(layers):
            # Scaling the first weights gives the float32 observation's result, for far less work.
            weight = layer.weight if depth else layer.weight * self._scale[:inputs]
            hidden = hidden.relu_() if depth else hidden
            hidden = nn.functional.linear(hidden, weight.to(self._dtype), layer.bias.to(self._dtype))
        return hidden.float()

    def log_probabilities(self, observations: Tensor, masks: Any) -> Tensor:
        """(N, A)"""
        legal = torch.as_tensor(masks, device=observations.device).view(len(observations), -1)
        return self._run(self.actor, observations).where(legal, _ILLEGAL).log_softmax(1)

    def predict_values(self, obs: Any) -> Tensor:
        return self._run(self.critic, obs)

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        logs = self.log_probabilities(obs, action_masks)
        # One random number a table. A CPU sums in order, so an illegal action adds exactly nothing.
        sums = logs.softmax(1).cpu().cumsum(1)
        drawn = (sums < sums[:, -1:] * (1 - torch.rand(len(sums), 1))).sum(1).to(logs.device)
        actions = logs.argmax(1) if deterministic else drawn
        return actions, self.predict_values(obs), logs.gather(1, actions[:, None])[:, 0]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        logs = self.log_probabilities(obs, action_masks)
        return self.predict_values(obs), logs.gather(1, actions[:, None])[:, 0], -(logs.softmax(1) * logs).sum(1)
