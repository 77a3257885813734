"""Random streams named by what they are for, so that no draw depends on the order in which work is done."""

import hashlib
import json

import numpy as np


def stream(*key: str | int) -> np.random.Generator:
    """The generator for a key such as `("split", 0)`. The same key always gives the same draws."""
    digest = hashlib.sha256(json.dumps(key).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))
