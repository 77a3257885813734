"""Predict one number a target, such as its mean score, from the targets that are like it."""

import numpy as np

from glotlab.arrays import Floats

SIGNAL_TO_NOISE = (0.1, 0.5, 2.0, 8.0, 32.0)
FEWEST_TARGETS = 4  # with fewer there is nothing to weigh kernels by, and the prediction is the mean


class Levels:
    """Gaussian processes around an unknown mean, for each kernel and ratio, averaged by marginal likelihood.

    `kernels` is [kinds, targets, targets]. Their mean is one more kernel, as likely beforehand as all the others.
    """

    def __init__(self, kernels: Floats, values: Floats) -> None:
        count = len(values)
        self.mean, self.duals = float(values.mean()), np.zeros((len(kernels), count))
        self.held_out = (values.sum() - values) / (count - 1) if count > 1 else np.full(1, np.nan)
        if count < FEWEST_TARGETS or np.ptp(values) == 0:
            return
        scale = values.std()
        values = (values - self.mean) / scale
        kinds = np.vstack([np.eye(len(kernels)), np.full(len(kernels), 1 / len(kernels))])
        mixes = np.vstack([ratio * kinds for ratio in SIGNAL_TO_NOISE])  # [models, kinds]
        prior = np.tile(np.log([*[1] * len(kernels), len(kernels)]), len(SIGNAL_TO_NOISE))

        covariances = np.tensordot(mixes, kernels, 1) + np.eye(count)
        inverses = np.linalg.inv(covariances)
        sums, totals = inverses.sum(axis=2), inverses.sum(axis=(1, 2))
        precisions = inverses - sums[:, :, None] * sums[:, None, :] / totals[:, None, None]  # the mean integrated out
        duals, diagonals = precisions @ values, precisions.diagonal(axis1=1, axis2=2)
        misfits, volumes = duals @ values, np.linalg.slogdet(covariances)[1] + np.log(totals)
        shares = _softmax(prior - 0.5 * ((count - 1) * np.log(misfits) + volumes))
        self.duals = scale * (mixes.T * shares) @ duals

        # Without a target, the likelihoods change too. Both have closed forms, so it plays no part in its own error.
        misfits = np.maximum(misfits[:, None] - duals**2 / diagonals, 1e-12)
        without = _softmax(
            prior[:, None] - 0.5 * ((count - 2) * np.log(misfits) + volumes[:, None] + np.log(diagonals))
        )
        self.held_out = self.mean + scale * (values - (without * duals / diagonals).sum(axis=0))
        self.mean += scale * float(shares @ (sums @ values / totals))

    def predict(self, kernels: Floats) -> float:
        """`kernels` is [kinds, targets], between the new target and the known ones."""
        return self.mean + float((self.duals * kernels).sum())


def _softmax(logs: Floats) -> Floats:
    shares = np.exp(logs - logs.max(axis=0))
    return np.asarray(shares / shares.sum(axis=0))
