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
    pairs: pd.DataFrame  # source, target, score
    design: NDArray[Any]  # [pairs, columns]
    model: BaseEstimator

    @property
    def groups(self) -> NDArray[Any]:
        return self.pairs[["source", "target"]].to_numpy()


def predict_held_out(
    experiments: Mapping[str, Experiment], protocol: Splitter, executor: Executor
) -> dict[str, pd.DataFrame]:
    """For each experiment, the test pairs of every fold, with the columns `fold` and `predicted` added."""
    folds = [
        (fold, name, train, test)
        for name, experiment in experiments.items()
        for fold, (train, test) in enumerate(protocol.split(None, None, experiment.groups))
    ]
    tasks = []
    for fold, name, train, test in sorted(folds, key=lambda task: task[0]):  # by fold, to keep the pace even
        one = experiments[name]
        known = one.pairs["score"].to_numpy()[train]  # a fold's task is never given the scores that it predicts
        tasks.append((name, fold, test, executor.submit(_fit_predict, one.model, one.design, train, known, test)))
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in experiments}
    for name, fold, test, task in tasks:
        parts[name].append(experiments[name].pairs.iloc[test].assign(fold=fold, predicted=task.result()))
    return {name: pd.concat(rows, ignore_index=True) for name, rows in parts.items()}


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
