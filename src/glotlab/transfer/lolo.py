"""The paper's four tiers and the no-features baseline, with one language left out at a time."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

from glotlab.errors import require, require_at_least
from glotlab.languages.typology import coverage
from glotlab.transfer.baseline import NoFeatures
from glotlab.transfer.design import language_numbers, pair_measures, pairs_among, similarity, typology_design
from glotlab.transfer.evaluation import Experiment, accuracy, predict_held_out
from glotlab.transfer.features import database_blocks
from glotlab.transfer.protocols import LeaveOneLanguageOut

MaxFeatures = float | Literal["sqrt", "log2"]


@dataclass(frozen=True)
class LoloConfig:
    trees: int
    max_features: MaxFeatures
    wals_max_features: MaxFeatures
    seed: int

    def __post_init__(self) -> None:
        require_at_least(self, trees=1)
        require(self, "seed", 0 <= self.seed < 2**32, "from 0 to 4294967295")
        for key in "max_features", "wals_max_features":
            value = getattr(self, key)
            require(
                self,
                key,
                isinstance(value, str) or 0 < value <= 1,
                "a share above 0 and up to 1, sqrt or log2",
            )


def tiers(
    features: pd.DataFrame, languages: pd.DataFrame, pairs: pd.DataFrame, config: LoloConfig
) -> dict[str, Experiment]:
    """The models to compare. Given two databases, the tuned forest also runs on each alone."""

    def forest(features: pd.DataFrame, max_features: MaxFeatures) -> Experiment:
        model = RandomForestRegressor(config.trees, max_features=max_features, random_state=config.seed)
        known = pairs_among(pairs, features.index)
        return Experiment(known, typology_design(features, known), model)

    experiments = {
        "no_features": Experiment(pairs, language_numbers(languages, pairs), NoFeatures()),
        "similarity_ridge": Experiment(pairs, similarity(features, pairs), Ridge(alpha=1.0)),
        "pair_ridge": Experiment(pairs, pair_measures(features, languages, pairs), Ridge(alpha=1.0)),
        "untuned_forest": forest(features, 1.0),
        "tuned_forest": forest(features, config.max_features),
    }
    if "wals" in (blocks := database_blocks(features)):
        experiments["grambank_forest"] = forest(blocks["grambank"], config.max_features)
        described = blocks["wals"][coverage(blocks["wals"]) > 0]  # the others would be predicted from nothing
        if len(described) >= 3:
            experiments["wals_forest"] = forest(described, config.wals_max_features)
    return experiments


def lolo(experiments: dict[str, Experiment], executor: Executor) -> pd.DataFrame:
    """Two predictions for each model and pair: one with its source hidden, and one with its target.

    `pooled` marks the one that the paper keeps, that of the language that comes later.
    """
    protocol = LeaveOneLanguageOut()
    predictions = pd.concat(
        [
            rows.assign(model=name, hidden=np.take(protocol.languages(experiments[name].groups), rows["fold"]))
            for name, rows in predict_held_out(experiments, protocol, executor).items()
        ],
        ignore_index=True,
    )
    predictions["pooled"] = ~predictions.duplicated(["model", "source", "target"], keep="last")
    return predictions[["model", "hidden", "source", "target", "measured", "pooled", "score", "predicted"]]


def lolo_accuracy(predictions: pd.DataFrame) -> pd.DataFrame:
    """Each model's accuracy in four views of its predictions."""
    views = {
        "pooled": "pooled",
        "new_target": "hidden == target",
        "new_source": "hidden == source",
        "measured": "pooled and measured",
    }
    return pd.DataFrame(
        {"model": model, "view": view, **accuracy(rows.query(condition))}
        for model, rows in predictions.groupby("model", sort=False)
        for view, condition in views.items()
    )


def headline(scores: pd.DataFrame) -> dict[str, float]:
    """The tuned forest's figures, each ρ with the baseline's beside it."""
    rho, r2 = (scores.set_index(["model", "view"])[measure] for measure in ("rho", "r2"))
    return {
        "lolo_rho": rho["tuned_forest", "pooled"],
        "lolo_r2": r2["tuned_forest", "pooled"],
        "no_features_rho": rho["no_features", "pooled"],
        "new_target_rho": rho["tuned_forest", "new_target"],
        "no_features_new_target_rho": rho["no_features", "new_target"],
        "new_source_rho": rho["tuned_forest", "new_source"],
        "no_features_new_source_rho": rho["no_features", "new_source"],
    }
