"""What every transfer experiment starts from."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from glotlab.findings import Findings, NotEnoughData
from glotlab.languages.typology import coverage
from glotlab.transfer.config import ExperimentsConfig, ForestConfig
from glotlab.transfer.design import pairs_among, typology_design
from glotlab.transfer.evaluation import Evaluation
from glotlab.transfer.features import above_floor, can_leave_one_out, database_blocks
from glotlab.transfer.forest.pair_forest import PairForest
from glotlab.transfer.metadata import descriptors

NO_WALS = "it needs WALS. Set typology.source to releases, or name a folder in cldf.wals"


def forest_evaluation(pairs: pd.DataFrame, features: pd.DataFrame, config: ForestConfig, **settings: Any) -> Evaluation:
    """The paper's forest under LOLO, with any of scikit-learn's settings changed.

    It runs on the pairs among the languages of `features`. Their order decides the forest's random draws.
    """
    pairs = pairs_among(pairs, features.index)
    engine = PairForest if config.engine == "pairs" else RandomForestRegressor
    model = engine(config.trees, max_features=config.max_features, random_state=config.seed).set_params(**settings)
    return Evaluation(pairs, typology_design(features, pairs), model)


@dataclass(frozen=True)
class Study:
    """The first two tables have a row for each language that Grambank describes, in Glottocode order."""

    all_languages: pd.DataFrame
    all_features: pd.DataFrame
    scores: pd.DataFrame
    floor: float
    config: ForestConfig

    def at_floor(self, floor: float) -> "Study":
        return replace(self, floor=floor)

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
        """The feature tables that forests are compared on. `typology` has all features. With WALS, each database
        is also a set of its own.

        WALS's set has only the languages that it describes: the others would be predicted from nothing.
        `blank_metadata` codes an unknown family or genus as the paper's code does, as all zeros.
        """
        metadata = descriptors(self.languages)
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
        """Skip the part of an experiment that calls this, unless the study has this many languages."""
        if (left := len(self.languages)) < count:
            raise NotEnoughData(f"it needs {count} languages, and a floor of {self.floor:g} leaves {left}")
        if not can_leave_one_out(self.pairs):
            raise NotEnoughData(f"at a floor of {self.floor:g}, one language is in every pair")

    def need_wals(self) -> None:
        if "wals" not in self.feature_sets:
            raise NotEnoughData(NO_WALS)


class Experiment(NamedTuple):
    """What a module of `experiments` defines as `EXPERIMENT`. Its findings are stored under the module's name."""

    title: str  # shown with its progress
    run: Callable[[Study, ExperimentsConfig, Executor], Findings]
