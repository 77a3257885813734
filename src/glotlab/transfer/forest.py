"""The fast random forest for designs of 0s and 1s.

It is scikit-learn's algorithm, down to its details: a leaf's size counts distinct rows, constant columns count as
tried, and ties are broken at random. Gains are compared in single precision, so two that differ by less than about one
part in a million may count as tied. It is faster for four reasons:

- It grows only the nodes that the rows to predict reach.
- A source or target column has a value for each language, not each pair, so a node scores all such columns from its
  sums by language. Columns that repeat or complement each other are scored once.
- The columns to try are not drawn one by one. Only the best of the draw matters, and its rank has a known distribution.
- One deep forest serves every `max_depth`.

The compiled loops are in `forest_kernels.py`.
"""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Self

import numpy as np
import pandas as pd
from numpy import uint64
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from glotlab.arrays import Floats
from glotlab.errors import InputError
from glotlab.kernel_cache import cached_njit
from glotlab.settings import require
from glotlab.transfer.forest_kernels import LANES, MOST_ROWS, Columns, Rules, predict_with_trees

NARROWEST_BLOCK = 16  # A run of fewer columns than this does not get a block of its own.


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
        if len(design) > MOST_ROWS:
            raise InputError(f"PairForest takes up to {MOST_ROWS:,} rows, not {len(design):,}")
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
        return predict_with_trees(self.columns_, self.scores_, queries, cuts, self.rules_)

    def _rules(self, rows: int, columns: int) -> Rules:
        for key in "n_estimators", "min_samples_leaf", *(["max_depth"] if self.max_depth is not None else []):
            value = getattr(self, key)
            require(self, key, isinstance(value, Integral) and int(value) >= 1, "a whole number, at least 1")
        require(self, "max_samples", self.bootstrap or self.max_samples is None, "None without bootstrap")
        if self.max_features in ("sqrt", "log2"):
            tried = max(1, int(getattr(math, str(self.max_features))(columns)))
        else:
            tried = self._as_count("max_features", columns)
        draws = self._as_count("max_samples", rows) if self.bootstrap else 0
        seed = check_random_state(self.random_state).randint(2**31)
        return Rules(int(self.n_estimators), draws, tried, int(self.min_samples_leaf), int(seed))

    def _as_count(self, key: str, whole: int) -> int:
        """A parameter as a count out of `whole`. An integer is a count already, a float is a share, and None is all."""
        value = whole if getattr(self, key) is None else getattr(self, key)
        most = whole if isinstance(value, Integral) else 1
        require(self, key, isinstance(value, Real) and 0 < float(value) <= most, f"a share, or a count up to {whole}")
        return int(value) if isinstance(value, Integral) else max(1, int(value * whole))


def _bits(design: Floats) -> NDArray[np.uint8]:
    bits = np.ascontiguousarray(design == 1)
    if np.count_nonzero(bits) != np.count_nonzero(design):
        raise InputError(f"PairForest takes a design of 0s and 1s, and this one has {design[~bits & (design != 0)][0]}")
    return bits.view(np.uint8)


def arrange(design: NDArray[np.uint8]) -> Columns:
    """Rearrange a 0/1 design so that a tree can score all its columns at once.

    Two things make a pair design cheap. Many columns repeat or complement one another, and so split the rows alike.
    And a run of source columns has one pattern for each language, not for each pair: such a run is a *block*, and the
    rows that agree on it are a *class*. Both are found from the design itself, and affect nothing but speed.
    """
    values = np.ascontiguousarray(design.T)
    splits = values ^ values[:, :1]  # a column and its complement become the same
    first, split_of = _distinct_rows(splits)
    splits = splits[first]

    most_classes = int(1.5 * np.sqrt(len(design))) + 1  # n pairs have about √n languages
    run_of = _runs(splits, most_classes)
    run_of[np.bincount(run_of)[run_of] < NARROWEST_BLOCK] = -1  # these share one block, which has many classes
    blocks = [np.flatnonzero(run_of == run) for run in np.unique(run_of)]
    padded_widths = [math.ceil(len(block) / LANES) * LANES for block in blocks]
    bounds = np.cumsum([0, *padded_widths], dtype=np.uint32)

    slots = np.empty(len(splits), np.uint32)
    class_of = np.empty((len(blocks), len(design)), np.uint32)
    masks = [np.zeros((1, max(padded_widths)), np.int8)]
    for number, block in enumerate(blocks):
        slots[block] = bounds[number] + np.arange(len(block))
        patterns = np.ascontiguousarray(splits[block].T)
        examples, classes = _distinct_rows(patterns)
        class_of[number] = sum(map(len, masks)) + classes
        masks.append(np.zeros((len(examples), max(padded_widths)), np.int8))
        masks[-1][:, : len(block)] = -patterns[examples].view(np.int8)
    class_bounds = np.cumsum(list(map(len, masks)), dtype=np.uint32)
    slot_of = slots[split_of]
    members = np.argsort(slot_of, kind="stable").astype(np.uint32)
    copies = np.bincount(slot_of, minlength=bounds[-1]).astype(np.int32)
    firsts = (np.cumsum(copies) - copies).astype(np.uint32)
    return Columns(values, slot_of, members, copies, firsts, bounds, class_bounds, class_of, np.vstack(masks))


def _distinct_rows(bits: NDArray[np.uint8]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each distinct row first appears, in that order, and which of them each row is."""
    packed = np.packbits(bits, axis=1)
    kind = pd.factorize(packed.view(f"V{packed.shape[1]}").ravel().astype(object))[0]
    return np.unique(kind, return_index=True)[1], kind


@cached_njit(nogil=True)
def _runs(splits: NDArray[np.uint8], most_classes: int) -> NDArray[np.int64]:
    """Number the runs of adjacent columns on which the rows fall into at most `most_classes` classes."""
    run_of = np.zeros(len(splits), np.int64)
    classes = np.zeros(splits.shape[1], np.uint32)  # Unsigned indices need no check for negative ones.
    run = 0
    for column in range(len(splits)):
        renamed, count = np.zeros(2 * most_classes, np.int64), 0
        for row in range(uint64(len(classes))):
            key = uint64(2 * classes[row] + splits[column, row])
            if not renamed[key]:
                count += 1
                renamed[key] = count
            classes[row] = renamed[key] - 1
        if count > most_classes:
            run += 1
            for row in range(len(classes)):
                classes[row] = splits[column, row]
        run_of[column] = run
    return run_of
