"""Random streams named by what they are for, so that no draw depends on the order in which work is done."""

import hashlib
import json

import numpy as np


def stream(*key: str | int) -> np.random.Generator:
    digest = hashlib.sha256(json.dumps(key).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))
