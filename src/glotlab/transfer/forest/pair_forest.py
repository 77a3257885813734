"""A random forest for 0/1 designs: scikit-learn's algorithm, made fast by the structure of pairs."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from glotlab.arrays import Floats
from glotlab.errors import InputError, require
from glotlab.transfer.forest import trees
from glotlab.transfer.forest.columns import arrange


class PairForest(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`RandomForestRegressor` with squared error, for designs whose values are all 0 or 1.

    The parameters mean what they do there, and the trees have the same distribution. The random numbers differ,
    so the same seed gives another forest. `fit` only prepares: `predict` grows the nodes that its rows reach,
    and a row's prediction does not depend on the others. Ask for all rows in one call.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_features: float | str = 1.0,
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        max_samples: float | None = None,
        bootstrap: bool = True,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_samples = max_samples
        self.bootstrap = bootstrap
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        design, scores = validate_data(self, X, y, y_numeric=True)
        if len(design) > trees.MOST_ROWS:
            raise InputError(f"PairForest takes up to {trees.MOST_ROWS:,} rows, not {len(design):,}")
        self.rules_ = self._rules(*design.shape)
        self.columns_ = arrange(_bits(design))
        self.scores_ = np.array(scores, np.float64)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        return np.asarray(self.predict_at_depths(X, [self.max_depth])[0])

    def predict_at_depths(self, X: ArrayLike, depths: Sequence[int | None]) -> Floats:
        """[depths, rows]: what each `max_depth` would predict, for the price of the deepest."""
        check_is_fitted(self)
        queries = _bits(validate_data(self, X, reset=False))
        cuts = [len(self.scores_) if depth is None else int(depth) for depth in depths]
        return trees.predict(self.columns_, self.scores_, queries, cuts, self.rules_)

    def _rules(self, rows: int, columns: int) -> trees.Rules:
        for key in "n_estimators", "min_samples_leaf", *(["max_depth"] if self.max_depth is not None else []):
            value = getattr(self, key)
            require(self, key, isinstance(value, Integral) and int(value) >= 1, "a whole number, at least 1")
        require(self, "max_samples", self.bootstrap or self.max_samples is None, "None without bootstrap")
        if self.max_features in ("sqrt", "log2"):
            tried = max(1, int(getattr(math, str(self.max_features))(columns)))
        else:
            tried = self._part("max_features", columns)
        draws = self._part("max_samples", rows) if self.bootstrap else 0
        seed = check_random_state(self.random_state).randint(2**31)
        return trees.Rules(int(self.n_estimators), draws, tried, int(self.min_samples_leaf), int(seed))

    def _part(self, key: str, whole: int) -> int:
        """A whole number is a count, a float is a share, and None is all."""
        value = whole if getattr(self, key) is None else getattr(self, key)
        most = whole if isinstance(value, Integral) else 1
        require(self, key, isinstance(value, Real) and 0 < float(value) <= most, f"a share, or a count up to {whole}")
        return int(value) if isinstance(value, Integral) else max(1, int(value * whole))


def _bits(design: Floats) -> NDArray[np.uint8]:
    bits = np.ascontiguousarray(design == 1)
    if np.count_nonzero(bits) != np.count_nonzero(design):
        raise InputError(f"PairForest takes a design of 0s and 1s, and this one has {design[~bits & (design != 0)][0]}")
    return bits.view(np.uint8)
