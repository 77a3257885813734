"""Exact draws from the Mallows distribution, P(π) ∝ exp(−θ · inversions(π))."""

import numpy as np
from numpy.typing import NDArray

from glotlab.arrays import Ints


def mallows(uniforms: NDArray[np.float64], theta: float) -> Ints:
    """Turn n uniform numbers into a permutation of n items.

    Each position takes one of the items still left, skipping k of them with probability ∝ exp(−θk). That adds
    exactly k inversions, so the product over positions is the Mallows distribution. Skips come from inverting
    their distribution function: the same uniforms give fewer inversions as θ grows, and −θ gives θ's
    permutation reversed.
    """
    if theta < 0:
        return mallows(uniforms, -theta)[::-1]
    choices = np.arange(len(uniforms), 0, -1)
    if theta < 1e-15:  # the formula's limit, which it equals to double precision here
        skips = uniforms * choices
    else:
        skips = -np.log1p(uniforms * np.expm1(-min(theta, 1e3) * choices)) / theta
    left = list(range(len(uniforms)))
    return np.array([left.pop(skip) for skip in np.minimum(skips.astype(int), choices - 1).tolist()])


def inversions(order: Ints) -> int:
    """Kendall's τ distance from the identity."""
    return int(np.triu(order[:, None] > order).sum())
