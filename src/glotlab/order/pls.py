"""Partial least squares, from a few measures of each language to its whole curve.

This is scikit-learn's `PLSRegression`, solved exactly for a stack of problems at once: the permutation tests
need tens of thousands of fits, which would take it a minute.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glotlab.arrays import Floats

NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Scaler:
    mean: Floats
    std: Floats

    @classmethod
    def fit(cls, values: Floats) -> "Scaler":
        std = values.std(axis=-2, ddof=1, keepdims=True)
        return cls(values.mean(axis=-2, keepdims=True), np.where(std > NEGLIGIBLE, std, 1.0))

    def __call__(self, values: Floats) -> Floats:
        return (values - self.mean) / self.std


@dataclass(frozen=True)
class PLS:
    """Arrays may have leading axes, one entry for each problem of a stack."""

    x_scaler: Scaler
    y_scaler: Scaler
    weights: Floats  # [measures, components]
    x_loadings: Floats  # [measures, components]
    y_loadings: Floats  # [points, components]
    scores: Floats  # [languages, components]

    @classmethod
    def fit(cls, x: Floats, y: Floats, components: int) -> "PLS":
        """`x` is [languages, measures] and `y` is [languages, points]. Both are standardised."""
        x_scaler, y_scaler = Scaler.fit(x), Scaler.fit(y)
        x, y = x_scaler(x), y_scaler(y)
        parts = []
        for _ in range(components):
            covariances = x.mT @ y
            weight = np.linalg.eigh(covariances @ covariances.mT).eigenvectors[..., -1:]  # The last is the largest.
            weight *= np.sign(np.take_along_axis(weight, np.abs(weight).argmax(-2, keepdims=True), -2))
            score = x @ weight
            size = score.mT @ score
            size = np.where(size > NEGLIGIBLE, size, np.inf)  # exhausted measures add an empty component
            x_loading, y_loading = x.mT @ score / size, y.mT @ score / size
            x, y = x - score @ x_loading.mT, y - score @ y_loading.mT
            parts.append((weight, x_loading, y_loading, score))
        return cls(x_scaler, y_scaler, *(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))

    def predict(self, x: Floats) -> Floats:
        x, y = self.x_scaler(x), np.zeros(())
        for k in range(self.weights.shape[-1]):
            score = x @ self.weights[..., k, None]
            x, y = x - score @ self.x_loadings[..., k, None].mT, y + score @ self.y_loadings[..., k, None].mT
        return y * self.y_scaler.std + self.y_scaler.mean


def leave_one_out(x: Floats, y: Floats, components: int) -> Floats:
    """Each language's curve as predicted from the others. Scaling is fitted inside each fold."""
    return leave_groups_out(x, y, np.arange(len(y)), components)


def leave_groups_out(x: Floats, y: Floats, groups: NDArray[Any], components: int) -> Floats:
    """Each language's curve as predicted from the languages of the other groups."""
    predictions = np.empty((*x.shape[:-1], y.shape[-1]))
    for group in np.unique(groups):
        kept = groups != group
        predictions[..., ~kept, :] = PLS.fit(x[..., kept, :], y[kept], components).predict(x[..., ~kept, :])
    return predictions


def explained(observed: Floats, predicted: Floats, reference: Floats, axis: int | tuple[int, int]) -> Floats:
    """1 − the prediction's squared error over the reference's. Undefined where the reference makes none."""
    error, total = (((observed - guess) ** 2).sum(axis) for guess in (predicted, reference))
    return np.asarray(1 - error / np.where(total > 0, total, np.nan))


def q2(x: Floats, y: Floats, components: int) -> Floats:
    """Held-out skill, where 0 is guessing the mean curve of the training languages."""
    mean_curves = (y.sum(axis=0) - y) / (len(y) - 1)
    return explained(y, leave_one_out(x, y, components), mean_curves, axis=(-2, -1))


def q2_p_value(x: Floats, y: Floats, components: int, shuffles: NDArray[np.int64]) -> float:
    """How often Q² is as high when the measures are shuffled among the languages, as each row of `shuffles` does."""
    observed = q2(x, y, components)
    if np.isnan(observed):
        return np.nan
    return float((1 + (q2(x[shuffles], y, components) >= observed - 1e-9).sum()) / (1 + len(shuffles)))
