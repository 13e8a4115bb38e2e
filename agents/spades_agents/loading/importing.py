"""Moved to `Spec.bound`."""

from spades_agents.loading.specs import Spec


def imported_with_options(reference):
    return Spec.parse(reference).bound()
