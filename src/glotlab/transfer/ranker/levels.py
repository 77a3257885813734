"""Predict one number a target, such as its mean score, from the targets that are like it."""

from typing import NamedTuple

import numpy as np

from glotlab.arrays import Floats

SIGNAL_TO_NOISE = np.array([0.1, 0.5, 2.0, 8.0, 32.0])
FEWEST_TARGETS = 4  # with fewer there is nothing to weigh kernels by, and the prediction is the mean


class Spectra(NamedTuple):
    """The eigendecomposition of each kernel between targets, and last that of their mean."""

    values: Floats  # [kinds + 1, targets]
    vectors: Floats  # [kinds + 1, targets, targets]

    @classmethod
    def of(cls, kernels: Floats) -> "Spectra":
        values, vectors = np.linalg.eigh(np.concatenate([kernels, kernels.mean(axis=0, keepdims=True)]))
        return cls(np.maximum(values, 0), vectors)


class Levels:
    """Gaussian processes around an unknown mean, for each kernel and ratio, averaged by marginal likelihood.

    The mean of the kernels is as likely beforehand as all the others together. `held_out` has each target's
    prediction from the other targets.
    """

    def __init__(self, spectra: Spectra, values: Floats) -> None:
        count, kinds = len(values), len(spectra.values) - 1
        self.mean, self.duals = float(values.mean()), np.zeros((kinds, count))
        self.held_out = (values.sum() - values) / (count - 1) if count > 1 else np.full(1, np.nan)
        if count < FEWEST_TARGETS or np.ptp(values) == 0:
            return
        scale = values.std()
        values = (values - self.mean) / scale
        # A model is a kernel and a ratio. Its covariance is ratio · kernel + I, which has the kernel's eigenvectors.
        mixes = np.kron(np.vstack([np.eye(kinds), np.full(kinds, 1 / kinds)]), SIGNAL_TO_NOISE[:, None])
        log_prior = np.repeat(np.log([*[1] * kinds, kinds]), len(SIGNAL_TO_NOISE))
        inverted = 1 / (SIGNAL_TO_NOISE[:, None] * spectra.values[:, None] + 1)  # [kernels, ratios, targets]
        transposed = spectra.vectors.transpose(0, 2, 1)

        def inverse_times(vector: Floats) -> Floats:
            return np.asarray((inverted * (transposed @ vector)[:, None]) @ transposed).reshape(-1, count)

        # Integrating the unknown mean out takes a term of rank one from each inverse.
        sums = inverse_times(np.ones(count))
        totals = sums.sum(axis=1)
        means = sums @ values / totals
        duals = inverse_times(values) - sums * means[:, None]
        diagonals = (inverted @ transposed**2).reshape(-1, count) - sums**2 / totals[:, None]
        misfits, log_determinants = duals @ values, np.log(totals) - np.log(inverted).sum(axis=2).ravel()
        shares = _softmax(log_prior - 0.5 * ((count - 1) * np.log(misfits) + log_determinants))
        self.duals = scale * (mixes.T * shares) @ duals

        # Without a target, the likelihoods change too. Both have closed forms, so it plays no part in its own error.
        misfits = np.maximum(misfits[:, None] - duals**2 / diagonals, 1e-12)
        without = _softmax(
            log_prior[:, None] - 0.5 * ((count - 2) * np.log(misfits) + log_determinants[:, None] + np.log(diagonals))
        )
        self.held_out = self.mean + scale * (values - (without * duals / diagonals).sum(axis=0))
        self.mean += scale * float(shares @ means)

    def predict(self, kernels: Floats) -> float:
        """`kernels` is [kinds, targets], between the new target and the known ones."""
        return self.mean + float((self.duals * kernels).sum())


def _softmax(logs: Floats) -> Floats:
    shares = np.exp(logs - logs.max(axis=0))
    return np.asarray(shares / shares.sum(axis=0))
