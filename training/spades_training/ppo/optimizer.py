import torch
from spades_training.playout.optimizer import Optimizer
class Muon:
    def __init__(self, policy, dtype):
        self.param_groups=[{"lr":0.0}]
        self.parts=[torch.nn.ModuleList(policy.actor), torch.nn.ModuleList(policy.critic)]
        self.opts=[Optimizer(m, True, 0.0, dtype) for m in self.parts]
    def zero_grad(self):
        for m in self.parts: m.zero_grad()
    def step(self):
        for m,o in zip(self.parts,self.opts):
            g=[p.grad for p in m.parameters()]
            if g[0] is not None: o.step(torch.nn.utils.parameters_to_vector(g), self.param_groups[0]["lr"])
