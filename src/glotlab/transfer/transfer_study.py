"""What every transfer experiment is built from: the study's data, the paper's forest on it, and grid search."""

import itertools
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestRegressor

from glotlab.arrays import Floats
from glotlab.findings import Findings, NotEnoughData
from glotlab.languages.typology import coverage
from glotlab.transfer.config import ExperimentsConfig, ForestConfig, ForestGrid
from glotlab.transfer.estimators import AtDepths
from glotlab.transfer.evaluation import Evaluation
from glotlab.transfer.features import above_floor, can_leave_one_out, database_blocks, pairs_among, typology_design
from glotlab.transfer.forest import PairForest
from glotlab.transfer.measures import accuracy

NO_WALS = "it needs WALS. Set typology.source to releases, or name a folder in cldf.wals"
REGIONS = 6  # clusters of languages by their coordinates

Settings = dict[str, Any]  # a forest's hyperparameters, under scikit-learn's names


@dataclass(frozen=True)
class TransferStudy:
    """The languages, features and scores that an experiment runs on.

    `all_languages` and `all_features` have a row for each language that Grambank describes, in Glottocode order.
    `languages`, `features` and `pairs` keep those whose coverage reaches `floor`.
    """

    all_languages: pd.DataFrame
    all_features: pd.DataFrame
    scores: pd.DataFrame
    floor: float
    config: ForestConfig

    @property
    def is_atlas(self) -> bool:
        return bool(self.scores["orientation"].iloc[0] != "own")

    @cached_property
    def languages(self) -> pd.DataFrame:
        return above_floor(self.all_languages, self.scores, self.floor)

    @cached_property
    def features(self) -> pd.DataFrame:
        return self.all_features.loc[self.languages.index]

    @cached_property
    def pairs(self) -> pd.DataFrame:
        pairs = pairs_among(self.scores, self.languages.index)[["source", "target", "score", "measured"]]
        script = self.languages["script"]
        return pairs.assign(same_script=pairs["source"].map(script) == pairs["target"].map(script))

    @cached_property
    def feature_sets(self) -> dict[str, pd.DataFrame]:
        """The feature tables that forests are compared on, by name.

        `typology` has all features, and `metadata` has `metadata_features`. `blank_metadata` codes an unknown family
        or genus as all zeros, as the paper's code does. With WALS, `grambank` and `wals` have one database each, and
        `wals` has only the languages that it describes, since the others would have no features.
        """
        metadata = metadata_features(self.languages)
        sets = {"typology": self.features, "metadata": metadata.replace("", "unknown")}
        if (metadata == "").any(axis=None):
            sets["blank_metadata"] = metadata
        if "wals" in (blocks := database_blocks(self.features)):
            sets["grambank"] = blocks["grambank"]
            described = blocks["wals"][coverage(blocks["wals"]) > 0]
            if can_leave_one_out(pairs_among(self.pairs, described.index)):
                sets["wals"] = described
        return sets

    def forest(self, features: pd.DataFrame, **settings: Any) -> Evaluation:
        """The forest under LOLO, on these features and on the pairs among their languages."""
        return forest_evaluation(self.pairs, features, self.config, **settings)

    def need(self, count: int) -> None:
        """Raise `NotEnoughData`, which skips a part of an experiment, unless the study has this many languages."""
        if (left := len(self.languages)) < count:
            raise NotEnoughData(f"it needs {count} languages, and a floor of {self.floor:g} leaves {left}")
        if not can_leave_one_out(self.pairs):
            raise NotEnoughData(f"at a floor of {self.floor:g}, one language is in every pair")

    def need_wals(self) -> None:
        if "wals" not in self.feature_sets:
            raise NotEnoughData(NO_WALS)


class TransferExperiment(NamedTuple):
    """What a module of `experiments` defines as `EXPERIMENT`. Its findings are stored under the module's name."""

    title: str  # shown when it ends
    run: Callable[[TransferStudy, ExperimentsConfig, Executor], Findings]


def forest_evaluation(pairs: pd.DataFrame, features: pd.DataFrame, config: ForestConfig, **settings: Any) -> Evaluation:
    """The paper's forest under LOLO, with any of scikit-learn's settings changed.

    It runs on the pairs among the languages of `features`. Their order decides the forest's random draws.
    """
    pairs = pairs_among(pairs, features.index)
    engine = PairForest if config.engine == "pairs" else RandomForestRegressor
    model = engine(config.trees, max_features=config.max_features, random_state=config.seed).set_params(**settings)
    return Evaluation(pairs, typology_design(features, pairs), model)


def metadata_features(languages: pd.DataFrame) -> pd.DataFrame:
    """Five categorical features that need no typology: script, family, genus, region and quartile of Wikipedia size.

    An unknown family or genus is empty.
    """
    coordinates = languages[["latitude", "longitude"]].to_numpy(float)
    clusters = KMeans(min(REGIONS, len(np.unique(coordinates, axis=0))), n_init=50, random_state=0).fit_predict(
        coordinates
    )
    return (
        languages[["script", "family", "genus"]]
        .assign(
            region=pd.factorize(clusters)[0],  # renumbered in order of appearance, as k-means's order is arbitrary
            articles=pd.qcut(languages["wikipedia_articles"], 4, labels=False, duplicates="drop").fillna(0),
        )
        .astype(str)
    )


# Searching over the forest's settings


def with_settings(evaluation: Evaluation, **settings: Any) -> Evaluation:
    """A copy of the evaluation whose model has these hyperparameters."""
    return replace(evaluation, model=clone(evaluation.model).set_params(**settings))


def as_text(settings: Settings) -> dict[str, str]:
    """The settings as text, so that one column of a table can hold both 0.5 and sqrt."""
    return {key: str(value).lower() for key, value in settings.items()}


class GridSearch:
    """A forest's evaluation at every point of a grid.

    The constructor submits the tasks and does not wait for them, so that several searches run in parallel.
    """

    def __init__(self, evaluation: Evaluation, grid: ForestGrid, executor: Executor) -> None:
        others = {key: values for key, values in vars(grid).items() if key != "max_depth"}
        forests = [dict(zip(others, values, strict=True)) for values in itertools.product(*others.values())]
        self.evaluation = evaluation
        self.settings = [forest | {"max_depth": depth} for forest in forests for depth in grid.max_depth]
        models = (AtDepths(with_settings(evaluation, **forest).model, grid.max_depth) for forest in forests)
        self.tasks = [replace(evaluation, model=model).submit(executor) for model in models]

    def predictions(self) -> Floats:
        """A row for each test pair of the evaluation, and a column for each of `settings`."""
        return np.hstack([task.result() for task in self.tasks])

    def held_out(self, index: int) -> pd.DataFrame:
        """What `predict_held_out` would give for `settings[index]`."""
        return self.evaluation.tests().assign(predicted=self.predictions()[:, index])

    def table(self) -> pd.DataFrame:
        """The pooled accuracy of each setting, best R² first. The table's index is the index in `settings`."""
        tests = self.evaluation.tests()
        rows = [
            as_text(settings) | accuracy(tests.assign(predicted=predicted), tests["pooled"])
            for settings, predicted in zip(self.settings, self.predictions().T, strict=True)
        ]
        return pd.DataFrame(rows).sort_values("r2", ascending=False, kind="stable")


def sweep_max_features(evaluation: Evaluation, grid: ForestGrid, executor: Executor) -> GridSearch:
    """A search over the grid's `max_features` alone, with scikit-learn's defaults for the rest."""
    return GridSearch(evaluation, ForestGrid(grid.max_features, (None,), (1,), (1.0,)), executor)
