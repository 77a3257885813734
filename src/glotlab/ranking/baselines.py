"""Two baselines for the ranker, as scikit-learn estimators: an untrained fusion of similarities, and LangRank."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from glotlab.arrays import Floats, Numbers
from glotlab.errors import InputError
from glotlab.languages.catalogue import package_file
from glotlab.languages.distances import language_frame, uriel_distances
from glotlab.ranking.score_model import MIN_SLOPE
from glotlab.transfer.evidence import Evidence
from glotlab.transfer.measures import DECIMALS, relevance

# LangRank's settings (Lin et al. 2019). LightGBM's default gains, 2^relevance − 1, are also LangRank's.
LANGRANK = {"objective": "lambdarank", "num_leaves": 16, "learning_rate": 0.1, "min_data_in_leaf": 5}
LANGRANK_TREES = 100


class ScaledRanker(BaseEstimator, ABC):  # type: ignore[misc]
    """A ranker whose output is mapped to the scale of the scores. The first column of `X` identifies the target.

    A ranker's output has no units. So we centre it and the scores within each target, and fit a slope between them.
    """

    @abstractmethod
    def _train(self, features: Floats, y: Floats, sizes: Numbers) -> None:
        """Learn to rank. Each target's rows are adjacent, and `sizes` counts them."""

    @abstractmethod
    def _output(self, features: Floats) -> Floats:
        """A number for each row, which is higher for a better source."""

    def fit(self, X: Floats, y: Floats) -> Self:
        order = np.argsort(X[:, 0], kind="stable")
        target, features, y = X[order, 0], X[order, 1:], y[order]
        self._train(features, y, np.unique(target, return_counts=True)[1])
        output = _centred(self._output(features), target)
        slope = output @ _centred(y, target) / max(float(output @ output), 1e-12)
        self.mean_, self.slope_ = y.mean(), max(slope, MIN_SLOPE * y.std())
        return self

    def predict(self, X: Floats) -> Floats:
        return np.asarray(self.mean_ + self.slope_ * _centred(self._output(X[:, 1:]), X[:, 0]))


def _centred(values: Floats, target: Floats) -> Floats:
    return np.asarray(values - pd.Series(values).groupby(target).transform("mean").to_numpy())


class FixedRanking(ScaledRanker):
    """A ranking that is not learned, such as `fusion`: the second column of `X` is the output."""

    def _train(self, features: Floats, y: Floats, sizes: Numbers) -> None:
        pass

    def _output(self, features: Floats) -> Floats:
        return features[:, 0]


def fusion(evidence: Evidence, pairs: pd.DataFrame) -> Floats:
    """Each pair's mean percentile, from 0 to 1, over the language similarities. No score is read.

    A percentile is taken among the sources that `pairs` has for the same target. Ties share their mean, and an unknown
    similarity counts as the median.
    """
    source, target = evidence.ends(pairs)
    similarities = pd.DataFrame({name: between[source, target] for name, between in evidence.similarities.items()})
    by_target = similarities.round(DECIMALS).groupby(target)
    percentiles = (by_target.rank() - 0.5) / by_target.transform("count")
    return np.asarray(percentiles.fillna(0.5).mean(axis=1))


class LangRank(ScaledRanker):
    """Boosted trees with LightGBM's lambdarank objective. `X` comes from `langrank_design`."""

    def _train(self, features: Floats, y: Floats, sizes: Numbers) -> None:
        lightgbm = _import_lightgbm()
        labels = np.concatenate([relevance(own) for own in np.split(y, np.cumsum(sizes)[:-1])])
        data = lightgbm.Dataset(np.ascontiguousarray(features), labels, group=sizes)
        quiet = {"num_threads": 1, "verbosity": -1, "deterministic": True, "force_col_wise": True, "metric": "None"}
        self.booster_ = lightgbm.train(LANGRANK | quiet, data, LANGRANK_TREES)

    def _output(self, features: Floats) -> Floats:
        return np.asarray(self.booster_.predict(np.ascontiguousarray(features), num_threads=1))


def langrank_design(evidence: Evidence, pairs: pd.DataFrame, pair_features: Sequence[str] = ()) -> Floats:
    """The number of each pair's target, followed by the six URIEL distances and any pair features."""
    source, target = evidence.ends(pairs)
    distances = uriel_distances(language_frame(evidence.languages.values())).values()
    return np.column_stack([target, *(one[source, target] for one in distances), *(pairs[x] for x in pair_features)])


@cache
def _import_lightgbm() -> Any:
    """Import LightGBM, whose wheels need the system's OpenMP. A bare Linux has none, but torch brings a copy."""
    try:
        ctypes.CDLL("libgomp.so.1")
    except OSError:
        with suppress(OSError, ImportError):
            ctypes.CDLL(str(package_file("torch", "torch/lib/libgomp.so.1")))
    try:
        import lightgbm
    except OSError as error:
        fix = "`apt install libgomp1` or `brew install libomp`"
        raise InputError(f"LightGBM, for LangRank's recipe, cannot load OpenMP. Run {fix}") from error
    return lightgbm
