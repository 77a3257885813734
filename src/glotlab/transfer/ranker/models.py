"""The models that `evaluate` compares, as scikit-learn estimators that can face any protocol."""

import ctypes
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from glotlab.arrays import Floats
from glotlab.errors import InputError
from glotlab.languages.distances import language_frame, uriel_distances
from glotlab.languages.packaged import package_file
from glotlab.languages.uriel import packaged_grambank
from glotlab.transfer.config import PAPERS_FOREST, ForestConfig
from glotlab.transfer.evaluation import Evaluation
from glotlab.transfer.evidence.registry import Evidence
from glotlab.transfer.measures.quality import relevance
from glotlab.transfer.models import NoFeatures
from glotlab.transfer.protocols import LeaveOneTargetOut
from glotlab.transfer.ranker.predictor import LEAST_SLOPE, Predictor
from glotlab.transfer.study import forest_evaluation

SCORED = ["source", "target", "score"]
DEFAULT_NAME = "kernel_ranker"
# LangRank's settings (Lin et al. 2019). LightGBM's default gains are LangRank's, 2^relevance − 1.
LANGRANK = {"objective": "lambdarank", "num_leaves": 16, "learning_rate": 0.1, "min_data_in_leaf": 5}
LANGRANK_TREES = 100


def compared_models(
    evidence: Evidence, pairs: pd.DataFrame, pair_features: Sequence[str] = (), forest: ForestConfig = PAPERS_FOREST
) -> dict[str, Evaluation]:
    """Each model on these pairs, with one target held out at a time. The default comes first."""
    models = {
        DEFAULT_NAME: Evaluation(pairs[SCORED], pairs.drop(columns="score"), KernelRanker(evidence, pair_features)),
        "paper_forest": forest_evaluation(pairs[SCORED], grambank_features(evidence), forest),
        "no_features": Evaluation(pairs[SCORED], np.column_stack(evidence.ends(pairs)), NoFeatures()),
        "langrank_uriel": Evaluation(pairs[SCORED], langrank_design(evidence, pairs), LangRank()),
    }
    if pair_features:
        design = langrank_design(evidence, pairs, pair_features)
        models["langrank_features"] = Evaluation(pairs[SCORED], design, LangRank())
    return {name: replace(model, protocol=LeaveOneTargetOut()) for name, model in models.items()}


class KernelRanker(BaseEstimator):  # type: ignore[misc]
    """The predictor behind `glotlab rank`. `X` is a table of pairs without their scores."""

    def __init__(
        self, evidence: Evidence, pair_features: Sequence[str] = (), predictor: Callable[..., Predictor] = Predictor
    ) -> None:
        self.evidence, self.pair_features, self.predictor = evidence, pair_features, predictor

    def fit(self, X: pd.DataFrame, y: Floats) -> Self:
        self.predictor_ = self.predictor(self.evidence, X.assign(score=y), self.pair_features)
        return self

    def predict(self, X: pd.DataFrame) -> NDArray[np.void]:
        """For each pair, a record of the columns of `Predictor.predict`, which takes one target at a time."""
        X = X.reset_index(drop=True)
        by_target = [self.predictor_.predict(pairs) for _, pairs in X.groupby("target")]
        return np.asarray(pd.concat(by_target).sort_index().to_records(index=False))


def grambank_features(evidence: Evidence) -> pd.DataFrame:
    """The packaged Grambank, in the study's order of Glottocodes. All features of a language it lacks are unknown."""
    glottocodes = pd.Series({code: language.glottocode for code, language in evidence.languages.items()})
    glottocodes = glottocodes.sort_values(kind="stable")
    return packaged_grambank().codes.reindex(glottocodes, fill_value="").set_axis(glottocodes.index)


def langrank_design(evidence: Evidence, pairs: pd.DataFrame, pair_features: Sequence[str] = ()) -> Floats:
    """The number of each pair's target, followed by the six URIEL distances and any pair features."""
    source, target = evidence.ends(pairs)
    distances = uriel_distances(language_frame(evidence.languages.values())).values()
    return np.column_stack([target, *(one[source, target] for one in distances), *(pairs[x] for x in pair_features)])


class LangRank(BaseEstimator):  # type: ignore[misc]
    """LightGBM's lambdarank. The first column of `X` identifies the target, and the others are its features.

    A ranker's output has no scale. So it is centred within each target, and regressed on the scores centred alike.
    """

    def fit(self, X: Floats, y: Floats) -> Self:
        order = np.argsort(X[:, 0], kind="stable")  # LightGBM needs each target's rows together
        X, y = X[order], y[order]
        scores = pd.Series(y).groupby(X[:, 0])
        labels = np.concatenate([relevance(np.asarray(own, float)) for _, own in scores])
        lightgbm = _lightgbm()
        data = lightgbm.Dataset(np.ascontiguousarray(X[:, 1:]), labels, group=scores.size().to_numpy())
        quiet = {"num_threads": 1, "verbosity": -1, "deterministic": True, "force_col_wise": True}
        self.booster_ = lightgbm.train(LANGRANK | quiet, data, LANGRANK_TREES)

        output = self._centred_output(X)
        slope = output @ (y - scores.transform("mean").to_numpy()) / max(float(output @ output), 1e-12)
        self.mean_, self.slope_ = y.mean(), max(slope, LEAST_SLOPE * y.std())
        return self

    def predict(self, X: Floats) -> Floats:
        return np.asarray(self.mean_ + self.slope_ * self._centred_output(X))

    def _centred_output(self, X: Floats) -> Floats:
        output = pd.Series(self.booster_.predict(np.ascontiguousarray(X[:, 1:]), num_threads=1))
        return np.asarray(output - output.groupby(X[:, 0]).transform("mean"))


@cache
def _lightgbm() -> Any:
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
