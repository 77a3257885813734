"""The baseline that knows nothing about languages but their scores."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin


class NoFeatures(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """The grand mean, plus the mean offset of each end that was seen in training.

    `X` has two columns, which identify the source and the target.
    """

    def fit(self, X: NDArray[np.float64], y: NDArray[np.float64]) -> Self:
        self.mean_ = y.mean()
        self.offsets_ = [pd.Series(y - self.mean_).groupby(end).mean() for end in X.T]
        return self

    def predict(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        offsets = [known.reindex(end, fill_value=0.0) for known, end in zip(self.offsets_, X.T, strict=True)]
        return np.asarray(self.mean_ + np.sum(offsets, axis=0))
