"""A digest of seeded games. Work on speed must leave it as it is."""

import hashlib

from spades_env import BatchEnv


def checksum(rules: str = "standard", encoding: str = "flat", threads: int = 1) -> str:
    """Covers the deals, actions, int8 observations, masks, rewards and episode ends of 64 tables."""
    settings = {"dtype": "int8", "reward": "margin", "truncate_after": 3, "stagger": False}
    batch = BatchEnv(64, rules, seed=0, threads=threads, encoding=encoding, **settings)
    digest, step = hashlib.sha256(), batch.reset()
    for _ in range(400):
        actions = batch.random_actions()
        for array in (*step, actions):
            digest.update(array.astype(array.dtype.newbyteorder("<")).tobytes())
        step = batch.step(actions)
    batch.close()
    return digest.hexdigest()[:16]
