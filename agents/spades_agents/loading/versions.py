"""Moved to `Spec` and `migrate`."""

import re

from spades_agents.loading.specs import Spec

FIRST, NEWEST, VERSIONS = 1, 2, range(1, 3)


def versioned(spec, version=NEWEST):
    return Spec.parse(spec, {name: f"{name}-v{version}" for name in ("pretrained", "expert")}).text


def as_stored(spec):
    return versioned(spec, FIRST)


def could_mean(spec, stored):
    return any(versioned(spec, version) == as_stored(stored) for version in VERSIONS)


def without_versions(spec):
    return re.sub(r"(?<![\w./\\-])(pretrained|expert)-v[0-9]+\b", r"\1", spec)
