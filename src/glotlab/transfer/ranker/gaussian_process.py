"""A Gaussian process over pairs, with what it would predict for each target had it not seen it.

    value(s, t) = columns(s, t) · weights + offset(t) + affinity_s(t) + noise

Each source has its own affinity, a function of the target with covariance `kernel`. So the covariance of all pairs
is a block for each source plus a part of low rank, and Woodbury's identity solves it without ever forming it.
"""

from typing import NamedTuple

import numpy as np

from glotlab.arrays import Floats, Numbers


class Solution(NamedTuple):
    weights: Floats  # [columns, outputs]
    duals: Floats  # [sources, targets, outputs]: times a target's row of the kernel, they give its affinities
    held_out: Floats  # [pairs, outputs]: the prediction from all other targets
    held_out_shared: Floats  # [pairs, outputs]: the same without the affinity, as for a source never seen


def solve(source: Numbers, target: Numbers, columns: Floats, values: Floats, kernel: Floats, noise: float) -> Solution:
    """Sources and targets are numbered from 0. `values` is [pairs, outputs], and the weights' prior is N(0, I)."""
    basis = np.hstack([columns, np.eye(len(kernel))[target]])
    whitened, scaled, diagonal = np.empty_like(basis), np.empty_like(values), np.empty(len(values))
    for rows in rows_by_number(source):
        inverse = np.linalg.inv(kernel[np.ix_(target[rows], target[rows])] + noise * np.eye(len(rows)))
        whitened[rows], scaled[rows], diagonal[rows] = inverse @ basis[rows], inverse @ values[rows], inverse.diagonal()
    posterior = np.linalg.inv(np.eye(basis.shape[1]) + basis.T @ whitened)
    weights = posterior @ (basis.T @ scaled)
    duals = scaled - whitened @ weights  # the covariance's inverse times the values

    # Hiding a set of pairs leaves the residuals (their block of the covariance's inverse)⁻¹ · their duals.
    held_out, shared = np.empty_like(values), np.empty_like(values)
    pulls = whitened @ posterior
    for rows in rows_by_number(target):
        residuals = np.linalg.solve(np.diag(diagonal[rows]) - pulls[rows] @ whitened[rows].T, duals[rows])
        held_out[rows] = values[rows] - residuals
        shared[rows] = basis[rows] @ (weights - pulls[rows].T @ residuals)

    grid = np.zeros((source.max() + 1, len(kernel), values.shape[1]))
    grid[source, target] = duals
    return Solution(weights[: columns.shape[1]], grid, held_out, shared)


def rows_by_number(numbers: Numbers) -> list[Numbers]:
    """The rows of each number, in the order of the numbers."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
