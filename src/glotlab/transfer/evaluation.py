"""The one evaluation routine: a design, a model and a protocol give held-out predictions."""

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone

from glotlab.transfer.protocols import Splitter


@dataclass(frozen=True)
class Experiment:
    design: NDArray[Any]  # [pairs, columns]
    model: BaseEstimator


def predict_held_out(
    experiments: Mapping[str, Experiment], pairs: pd.DataFrame, protocol: Splitter, executor: Executor
) -> pd.DataFrame:
    """The test pairs of every model and fold, with the columns `model`, `fold` and `predicted` added."""
    scores = pairs["score"].to_numpy()
    folds = list(protocol.split(None, None, pairs[["source", "target"]].to_numpy()))
    # A fold's task is never given the scores that it predicts.
    tasks = [
        (name, fold, test, executor.submit(_fit_predict, one.model, one.design, train, scores[train], test))
        for fold, (train, test) in enumerate(folds)
        for name, one in experiments.items()
    ]
    tasks.sort(key=lambda task: list(experiments).index(task[0]))  # submitted by fold, to keep the pace even
    parts = [
        pairs.iloc[test].assign(model=name, fold=fold, predicted=task.result()) for name, fold, test, task in tasks
    ]
    return pd.concat(parts, ignore_index=True)


def accuracy(predictions: pd.DataFrame) -> dict[str, float]:
    """Pearson's ρ, and R² against the mean of these scores. Undefined where one side does not vary."""
    score, predicted = predictions["score"].to_numpy(), predictions["predicted"].to_numpy()
    result = {"pairs": len(score), "rho": math.nan, "r2": math.nan}
    if len(score) and np.ptp(score) > 0:
        result["r2"] = 1 - np.mean((score - predicted) ** 2) / score.var()
        if np.ptp(predicted) > 1e-12:
            result["rho"] = np.corrcoef(score, predicted)[0, 1]
    return result


def _fit_predict(
    model: BaseEstimator,
    design: NDArray[Any],
    train: NDArray[np.intp],
    train_scores: NDArray[np.float64],
    test: NDArray[np.intp],
) -> NDArray[np.float64]:
    return np.asarray(clone(model).fit(design[train], train_scores).predict(design[test]))
