"""The transfer study's scikit-learn estimators, other than the forest."""

import hashlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from glotlab.arrays import Floats
from glotlab.seeds import stream
from glotlab.transfer.forest import PairForest


def standardised_ridge() -> BaseEstimator:
    return make_pipeline(StandardScaler(), Ridge(alpha=1.0))


class NoFeatures(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """The baseline: the grand mean, plus the mean offsets of the source and of the target if they were trained on.

    `X` has two columns, which identify the source and the target.
    """

    def fit(self, X: NDArray[Any], y: Floats) -> Self:
        self.mean_, self.offsets_ = y.mean(), []
        for end in X.T:
            names, which = np.unique(end, return_inverse=True)
            self.offsets_.append(dict(zip(names, np.bincount(which, y - self.mean_) / np.bincount(which), strict=True)))
        return self

    def predict(self, X: NDArray[Any]) -> Floats:
        offsets = [[known.get(name, 0.0) for name in end] for known, end in zip(self.offsets_, X.T, strict=True)]
        return np.asarray(self.mean_ + np.sum(offsets, axis=0))


class OnShuffledScores(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A model that is trained on shuffled scores. Each training set and each `draw` gets its own shuffle."""

    def __init__(self, model: BaseEstimator, draw: Sequence[int]) -> None:
        self.model, self.draw = model, draw

    def fit(self, X: NDArray[Any], y: Floats) -> Self:
        order = stream("shuffled scores", *self.draw, hashlib.sha256(y.tobytes()).hexdigest())
        self.model_ = clone(self.model).fit(X, order.permutation(y))
        return self

    def predict(self, X: NDArray[Any]) -> Floats:
        return np.asarray(self.model_.predict(X))


class AtDepths(BaseEstimator):  # type: ignore[misc]
    """A forest that predicts [rows, depths], for several values of `max_depth`. `PairForest` is fitted only once."""

    def __init__(self, model: BaseEstimator, depths: Sequence[int | None]) -> None:
        self.model, self.depths = model, depths

    def fit(self, X: NDArray[Any], y: Floats) -> Self:
        depths = [None] if isinstance(self.model, PairForest) else self.depths
        self.models_ = [clone(self.model).set_params(max_depth=depth).fit(X, y) for depth in depths]
        return self

    def predict(self, X: NDArray[Any]) -> Floats:
        if isinstance(self.model, PairForest):
            return np.asarray(self.models_[0].predict_at_depths(X, self.depths).T)
        return np.column_stack([model.predict(X) for model in self.models_])
