"""Run a forest at every point of a grid of settings."""

import itertools
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from glotlab.arrays import Floats
from glotlab.transfer.config import Grid
from glotlab.transfer.evaluation import Evaluation
from glotlab.transfer.measures.accuracy import accuracy
from glotlab.transfer.models import AtDepths

Settings = dict[str, Any]


def with_settings(evaluation: Evaluation, **settings: Any) -> Evaluation:
    return replace(evaluation, model=clone(evaluation.model).set_params(**settings))


def as_text(settings: Settings) -> dict[str, str]:
    """The settings as text, so that one column of a table can hold both 0.5 and sqrt."""
    return {key: str(value).lower() for key, value in settings.items()}


class Search:
    """A forest at every point of a grid. The work starts at once, so that several searches share the workers."""

    def __init__(self, evaluation: Evaluation, grid: Grid, executor: Executor) -> None:
        others = {key: values for key, values in vars(grid).items() if key != "max_depth"}
        forests = [dict(zip(others, values, strict=True)) for values in itertools.product(*others.values())]
        self.evaluation = evaluation
        self.settings = [forest | {"max_depth": depth} for forest in forests for depth in grid.max_depth]
        models = (AtDepths(with_settings(evaluation, **forest).model, grid.max_depth) for forest in forests)
        self.tasks = [replace(evaluation, model=model).submit(executor) for model in models]

    def predictions(self) -> Floats:
        """A row for each test pair of the evaluation, and a column for each of `settings`."""
        return np.hstack([task.result() for task in self.tasks])

    def held_out(self, place: int) -> pd.DataFrame:
        """What `predict_held_out` would give for one setting."""
        return self.evaluation.tests().assign(predicted=self.predictions()[:, place])

    def table(self) -> pd.DataFrame:
        """The pooled accuracy of each setting, best R² first, and indexed by its place in `settings`."""
        tests = self.evaluation.tests()
        rows = [
            as_text(settings) | accuracy(tests.assign(predicted=predicted), tests["pooled"])
            for settings, predicted in zip(self.settings, self.predictions().T, strict=True)
        ]
        return pd.DataFrame(rows).sort_values("r2", ascending=False, kind="stable")


def sweep(evaluation: Evaluation, grid: Grid, executor: Executor) -> Search:
    """A search over the grid's `max_features` alone, with scikit-learn's defaults for the rest."""
    return Search(evaluation, Grid(grid.max_features, (None,), (1,), (1.0,)), executor)
