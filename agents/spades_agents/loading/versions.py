"""Versions of `pretrained` and `expert`, and rewriting a spec so that it names them.

A bare name that a user gives means `NEWEST`. Whatever is stored names the version, so a bare name in a stored
file is from before there were versions, and means `FIRST`.
"""

import re

from spades_agents.loading.specs import MAX_SPEC_LENGTH, is_path, split_options, split_team

FIRST = 1
NEWEST = 2
VERSIONS = range(FIRST, NEWEST + 1)
BARE_NAMES = ("pretrained", "expert")

_TAKE_AGENTS = ("search", "expert", *(f"expert-v{version}" for version in VERSIONS))
"""The built-in agents whose options may name other agents."""


def versioned(spec: str, version: int = NEWEST) -> str:
    """A spec with `version` added to each bare name, in teams and in the options of the searches too.

    `expert,network=pretrained+greedy` becomes `expert-v2,network=pretrained-v2+greedy`. Paths, and the
    options of a user's own class, are left as they are.
    """
    if len(spec) > MAX_SPEC_LENGTH or not any(name in spec.lower() for name in BARE_NAMES):
        return spec
    members = split_team(spec)
    renamed = [_versioned_member(member, version) for member in members]
    return spec if renamed == members else "+".join(renamed)


def as_stored(spec: str) -> str:
    """What a spec that was read from a record, a checkpoint or a run folder stands for."""
    return versioned(spec, FIRST)


def could_mean(spec: str, stored: str) -> bool:
    """Whether the `stored` name is what `spec` means now, or meant in an earlier release."""
    return any(versioned(spec, version) == as_stored(stored) for version in VERSIONS)


def without_versions(spec: str) -> str:
    """A spec with its versions left out, for telling whether two specs differ in nothing else."""
    return re.sub(rf"(?<![\w./\\-])({'|'.join(BARE_NAMES)})-v[0-9]+\b", r"\1", spec)


def _versioned_member(member: str, version: int) -> str:
    if member.lower() not in BARE_NAMES and is_path(member):
        return member
    name, *options = parts = split_options(member)
    if name.lower() in _TAKE_AGENTS:
        for place, option in enumerate(options):
            key, _, value = (part.strip() for part in option.partition("="))
            inner = value.strip("'\"")
            if (renamed := versioned(inner, version)) != inner:
                options[place] = f"{key}={value.replace(inner, renamed)}"
    if name.lower() in BARE_NAMES:
        name = f"{name.lower()}-v{version}"
    return member if [name, *options] == parts else ",".join([name, *options])
