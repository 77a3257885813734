"""The models that `evaluate` compares, as scikit-learn estimators that can face any protocol."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from glotlab.arrays import Floats, Numbers
from glotlab.errors import InputError
from glotlab.languages.catalogue import package_file
from glotlab.languages.distances import language_frame, uriel_distances
from glotlab.languages.typology import packaged_grambank
from glotlab.messages import Option
from glotlab.ranking.lambdarank import LambdaRankObjective
from glotlab.ranking.score_model import LEAST_SLOPE, Predictor
from glotlab.scores.layout import PAIR_FEATURE
from glotlab.transfer.config import PAPERS_FOREST, ForestConfig
from glotlab.transfer.estimators import NoFeatures
from glotlab.transfer.evaluation import Evaluation
from glotlab.transfer.evidence import Evidence
from glotlab.transfer.measures import DECIMALS, relevance
from glotlab.transfer.protocols import LeaveOneTargetOut
from glotlab.transfer.study import forest_evaluation

SCORED = ["source", "target", "score"]
DEFAULT_NAME = "kernel_ranker"
MODEL = Option("--model", "models")
LANGRANK = {"num_leaves": 16, "learning_rate": 0.1, "min_data_in_leaf": 5}  # LangRank's settings (Lin et al. 2019)
LANGRANK_TREES = 100


class Inputs(NamedTuple):
    """All that a model's evaluation is built from."""

    evidence: Evidence
    pairs: pd.DataFrame
    pair_features: Sequence[str]
    forest: ForestConfig

    def evaluation(self, design: NDArray[Any] | pd.DataFrame, model: BaseEstimator) -> Evaluation:
        return Evaluation(self.pairs[SCORED], design, model)


class Model(NamedTuple):
    """The rough costs are those of one fold, for each pair of the table. `benchmarks/evaluate.py` measures them."""

    build: Callable[[Inputs], Evaluation]
    microseconds: float = 1
    kilobytes: float = 0.5
    needs_pair_features: bool = False


def _kernel_ranker(given: Inputs) -> Evaluation:
    return given.evaluation(given.pairs.drop(columns="score"), KernelRanker(given.evidence, given.pair_features))


def _paper_forest(given: Inputs) -> Evaluation:
    return forest_evaluation(given.pairs[SCORED], grambank_features(given.evidence), given.forest)


def _no_features(given: Inputs) -> Evaluation:
    return given.evaluation(np.column_stack(given.evidence.ends(given.pairs)), NoFeatures())


def _langrank_uriel(given: Inputs) -> Evaluation:
    return given.evaluation(langrank_design(given.evidence, given.pairs), LangRank())


def _langrank_features(given: Inputs) -> Evaluation:
    return given.evaluation(langrank_design(given.evidence, given.pairs, given.pair_features), LangRank())


def _fusion(given: Inputs) -> Evaluation:
    """The fusion reads no score, so it is computed once, and a fold learns only its scale."""
    _, target = given.evidence.ends(given.pairs)
    return given.evaluation(np.column_stack([target, fusion(given.evidence, given.pairs)]), FixedRanking())


MODELS = {
    DEFAULT_NAME: Model(_kernel_ranker, microseconds=15, kilobytes=5),
    "paper_forest": Model(_paper_forest, microseconds=15, kilobytes=6),
    "no_features": Model(_no_features),
    "langrank_uriel": Model(_langrank_uriel, microseconds=15),
    "langrank_features": Model(_langrank_features, microseconds=20, needs_pair_features=True),
    "fusion": Model(_fusion),
}


def chosen_models(names: Sequence[str], has_pair_features: bool) -> list[str]:
    """The named models, each once, or with no names all that apply. If the default is among them, it comes first."""
    possible = [name for name, model in MODELS.items() if has_pair_features or not model.needs_pair_features]
    for name in names:
        if name not in MODELS:
            raise InputError(f"{MODEL.name} has {name!r}, but the models are {', '.join(MODELS)}")
        if name not in possible:
            raise InputError(f"{name} learns from pair features. Name their columns with {PAIR_FEATURE}")
    return sorted(dict.fromkeys(names or possible), key=lambda name: name != DEFAULT_NAME)


def compared_models(
    evidence: Evidence,
    pairs: pd.DataFrame,
    pair_features: Sequence[str] = (),
    forest: ForestConfig = PAPERS_FOREST,
    names: Sequence[str] = (),
) -> dict[str, Evaluation]:
    """Each of the `chosen_models` on these pairs, with one target held out at a time."""
    given, chosen = Inputs(evidence, pairs, pair_features, forest), chosen_models(names, bool(pair_features))
    return {name: replace(MODELS[name].build(given), protocol=LeaveOneTargetOut()) for name in chosen}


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


class OnScoreScale(BaseEstimator, ABC):  # type: ignore[misc]
    """A ranker whose output is put on the scale of the scores. The first column of `X` identifies the target.

    The output has no scale of its own. So it is centred within each target, and regressed on the scores centred alike.
    """

    @abstractmethod
    def _train(self, features: Floats, y: Floats, sizes: Numbers) -> Floats:
        """Learn to rank, and return the output for these rows. Each target's rows are adjacent: `sizes` counts them."""

    @abstractmethod
    def _output(self, features: Floats) -> Floats: ...

    def fit(self, X: Floats, y: Floats) -> Self:
        order = np.argsort(X[:, 0], kind="stable")
        target, features, y = X[order, 0], X[order, 1:], y[order]
        output = _centred(self._train(features, y, np.unique(target, return_counts=True)[1]), target)
        slope = output @ _centred(y, target) / max(float(output @ output), 1e-12)
        self.mean_, self.slope_ = y.mean(), max(slope, LEAST_SLOPE * y.std())
        return self

    def predict(self, X: Floats) -> Floats:
        return np.asarray(self.mean_ + self.slope_ * _centred(self._output(X[:, 1:]), X[:, 0]))


def _centred(values: Floats, target: Floats) -> Floats:
    return np.asarray(values - pd.Series(values).groupby(target).transform("mean").to_numpy())


class FixedRanking(OnScoreScale):
    """A ranking that is not learned: the second column of `X` is the output."""

    def _train(self, features: Floats, y: Floats, sizes: Numbers) -> Floats:
        return self._output(features)

    def _output(self, features: Floats) -> Floats:
        return features[:, 0]


class LangRank(OnScoreScale):
    """LightGBM's lambdarank, whose default gains are LangRank's: 2^relevance − 1."""

    def _train(self, features: Floats, y: Floats, sizes: Numbers) -> Floats:
        labels = np.concatenate([relevance(own) for own in np.split(y, np.cumsum(sizes)[:-1])])
        objective, lightgbm = LambdaRankObjective(labels, sizes), _lightgbm()
        quiet = {"num_threads": 1, "verbosity": -1, "deterministic": True, "force_col_wise": True, "metric": "None"}
        settings = LANGRANK | quiet | {"objective": objective}
        data = lightgbm.Dataset(np.ascontiguousarray(features), labels, params=LANGRANK | quiet).construct()
        self.booster_ = None
        # LightGBM drops the features that it cannot split. With a custom objective, it fails if none is left.
        if not any(map(data.feature_num_bin, range(data.num_feature()))):
            return self._output(features)
        self.booster_ = lightgbm.train(settings, data, LANGRANK_TREES, keep_training_booster=True)
        # The booster already has its output for the training rows, and shows it only to a custom measure.
        (measured,) = self.booster_.eval_train(lambda output, _: ("output", output.copy(), True))
        return np.asarray(measured[2])

    def _output(self, features: Floats) -> Floats:
        if self.booster_ is None:
            return np.zeros(len(features))
        return np.asarray(self.booster_.predict(np.ascontiguousarray(features), num_threads=1))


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


def fusion(evidence: Evidence, pairs: pd.DataFrame) -> Floats:
    """Each pair's mean percentile, from 0 to 1, over the similarities. No score is read.

    A percentile is taken among the sources that `pairs` has for the same target. Ties share their mean, and an unknown
    similarity counts as the median.
    """
    source, target = evidence.ends(pairs)
    similarities = pd.DataFrame({name: between[source, target] for name, between in evidence.similarities.items()})
    by_target = similarities.round(DECIMALS).groupby(target)
    percentiles = (by_target.rank() - 0.5) / by_target.transform("count")
    return np.asarray(percentiles.fillna(0.5).mean(axis=1))
