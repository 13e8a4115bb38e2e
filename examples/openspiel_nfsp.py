"""OpenSpiel's neural fictitious self-play on `tiny`: python examples/openspiel_nfsp.py [HANDS]

It needs torch and dm-tree, which the examples extra has.
"""

import sys

import torch
from open_spiel.python import rl_environment
from open_spiel.python.pytorch import nfsp

from spades_agents.exact import exploit
from spades_env.openspiel import as_agent, load_game

HANDS = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
POINTS_PER_REWARD = 20

torch.set_num_threads(1)
game = load_game("tiny")
table = rl_environment.Environment(game, chance_event_sampler=rl_environment.ChanceEventSampler(seed=0))
players = [
    nfsp.NFSP(
        seat,
        game.information_state_tensor_size(),
        game.num_distinct_actions(),
        hidden_layers_sizes=[64],
        reservoir_buffer_capacity=200_000,
        anticipatory_param=0.2,
        optimizer_str="adam",
        rl_learning_rate=0.003,
        sl_learning_rate=0.003,
        learn_every=16,
        epsilon_start=0.1,
        epsilon_end=0.01,
        epsilon_decay_duration=HANDS,
        seed=seat,
    )
    for seat in range(2)
]


class AveragePolicy:
    """NFSP converges in its average policy, not in the best responses that it learns on the way."""

    def action_probabilities(self, state):
        seat, legal = state.current_player(), state.legal_actions()
        seen = {"info_state": {seat: state.information_state_tensor()}, "legal_actions": {seat: legal}}
        step = rl_environment.TimeStep(seen | {"current_player": seat}, None, None, None)
        with players[seat].temp_mode_as(nfsp.MODE.AVERAGE_POLICY):
            chances = players[seat].step(step, is_evaluation=True).probs
        return {action: chances[action] for action in legal}


agent = as_agent(AveragePolicy())
print(f"untrained: exploitability {exploit(agent, 'tiny').exploitability:.3f}")
for _ in range(HANDS):
    step = table.reset()
    while not step.last():
        step = table.step([players[step.observations["current_player"]].step(step).action])
    for player in players:
        player.step(step._replace(rewards=[points / POINTS_PER_REWARD for points in step.rewards]))
print(f"trained: exploitability {exploit(agent, 'tiny').exploitability:.3f}")
