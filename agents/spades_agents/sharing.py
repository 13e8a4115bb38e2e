"""Moved to `Loader`."""

from spades_agents.loading.loader import Loader


class SharedAgents(Loader):
    def __init__(self, rules, trust=False):
        super().__init__(trust)
        self._rules = rules

    def load(self, spec, rules=None):
        return self.named.get(str(spec)) or super().load(spec, rules or self._rules)

    def holding(self, *names):
        return super().holding(*map(self.load, names))
