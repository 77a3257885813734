"""The models that `evaluate` compares. Each takes a fold's training pairs, and its test pairs without their scores."""

import ctypes
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.errors import InputError
from glotlab.languages.distances import uriel_distances
from glotlab.languages.packaged import package_file
from glotlab.languages.uriel import packaged_grambank
from glotlab.transfer.design import typology_design
from glotlab.transfer.forest import PairForest
from glotlab.transfer.models import NoFeatures
from glotlab.transfer.quality import relevance
from glotlab.transfer.ranker.evidence import Evidence, language_frame
from glotlab.transfer.ranker.folds import Model
from glotlab.transfer.ranker.predictor import LEAST_SLOPE, Predictor
from glotlab.transfer.ranker.ranker import DEFAULT, Method

DEFAULT_NAME = "kernel_ranker"
# LangRank's settings (Lin et al. 2019). LightGBM's default gains are LangRank's, 2^relevance − 1.
LANGRANK = {"objective": "lambdarank", "num_leaves": 16, "learning_rate": 0.1, "min_data_in_leaf": 5}
LANGRANK_TREES = 100


def compared_models(evidence: Evidence, pairs: pd.DataFrame, pair_features: tuple[str, ...]) -> dict[str, Model]:
    """The default comes first. Every fold's rows keep their numbers in `pairs`, so a design can be made once."""
    pairs = pairs.drop(columns="score")  # a model learns scores from its training rows alone
    models: dict[str, Model] = {
        DEFAULT_NAME: partial(kernel_ranker, evidence, pair_features, DEFAULT),
        "paper_forest": PaperForest(evidence, pairs),
        "no_features": no_features,
        "langrank_uriel": LangRank(evidence, pairs),
    }
    if pair_features:
        models["langrank_features"] = LangRank(evidence, pairs, pair_features)
    return models


def kernel_ranker(
    evidence: Evidence, pair_features: tuple[str, ...], method: Method, train: pd.DataFrame, test: pd.DataFrame
) -> pd.DataFrame:
    return Predictor(evidence, train, pair_features, method).predict(test)


def no_features(train: pd.DataFrame, test: pd.DataFrame) -> Floats:
    """The grand mean plus the source's mean offset. The target is new, and has none."""
    ends = ["source", "target"]
    return NoFeatures().fit(train[ends].to_numpy(), train["score"].to_numpy(float)).predict(test[ends].to_numpy())


class PaperForest:
    """Harmsen et al.'s tuned forest on Grambank. A language that Grambank lacks has a profile of zeros."""

    def __init__(self, evidence: Evidence, pairs: pd.DataFrame) -> None:
        glottocodes = [language.glottocode for language in evidence.languages.values()]
        features = packaged_grambank().codes.reindex(glottocodes, fill_value="").set_axis(evidence.codes)
        self.design = typology_design(features, pairs)

    def __call__(self, train: pd.DataFrame, test: pd.DataFrame) -> Floats:
        forest = PairForest(200, max_features=0.5, random_state=42)
        return forest.fit(self.design[train.index], train["score"].to_numpy()).predict(self.design[test.index])


class LangRank:
    """LightGBM's lambdarank on the six URIEL distances, and on any pair features."""

    def __init__(self, evidence: Evidence, pairs: pd.DataFrame, pair_features: Sequence[str] = ()) -> None:
        source, target = evidence.ends(pairs)
        distances = [
            between[source, target] for between in uriel_distances(language_frame(evidence.languages)).values()
        ]
        self.design = np.column_stack([*distances, *(pairs[name] for name in pair_features)])

    def __call__(self, train: pd.DataFrame, test: pd.DataFrame) -> Floats:
        """A ranker's output has no scale. It is centred in each target, and regressed on the scores centred alike."""
        lightgbm = _lightgbm()
        train = train.sort_values("target", kind="stable")
        scores = train.groupby("target")["score"]
        labels = np.concatenate([relevance(own.to_numpy()) for _, own in scores])
        data = lightgbm.Dataset(self.design[train.index], labels, group=scores.size().to_numpy())
        quiet = {"num_threads": 1, "verbosity": -1, "deterministic": True, "force_col_wise": True}
        booster = lightgbm.train(LANGRANK | quiet, data, LANGRANK_TREES)

        fitted = pd.Series(booster.predict(self.design[train.index], num_threads=1), train.index)
        fitted -= fitted.groupby(train["target"]).transform("mean")
        slope = fitted @ (train["score"] - scores.transform("mean")) / max(fitted @ fitted, 1e-12)
        output = booster.predict(self.design[test.index], num_threads=1)
        slope = max(slope, LEAST_SLOPE * train["score"].std(ddof=0))
        return np.asarray(train["score"].mean() + slope * (output - output.mean()))


@cache
def _lightgbm() -> Any:
    """Its wheels need the system's OpenMP. A bare Linux has none, but torch brings a copy."""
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
