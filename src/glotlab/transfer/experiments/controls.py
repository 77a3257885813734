"""Controls: the tuned forest's accuracy with shuffled scores, with shuffled features, and with noise on the scores."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
import pandas as pd

from glotlab.findings import Findings, NotEnoughData
from glotlab.seeds import stream
from glotlab.transfer.config import ATLAS_ROUNDING, ControlsConfig, ForestGrid
from glotlab.transfer.estimators import OnShuffledScores
from glotlab.transfer.evaluation import Evaluation, predict_held_out
from glotlab.transfer.measures import accuracy_table, as_metrics, over_replicates, p_value
from glotlab.transfer.transfer_study import TransferExperiment, TransferStudy, sweep_max_features


def shuffled_scores(study: TransferStudy, forest: Evaluation, draw: int) -> Evaluation:
    """The paper's null, which shuffles the training scores. A model beats it merely by identifying languages."""
    return replace(forest, model=OnShuffledScores(forest.model, (study.config.seed, draw)))


def shuffled_profiles(study: TransferStudy, features: pd.DataFrame, draw: int) -> pd.DataFrame:
    """Give each language all the features of another. They still identify it, so beating this null takes typology."""
    order = stream("shuffled profiles", study.config.seed, draw).permutation(len(features))
    return features.iloc[order].set_axis(features.index)


def with_noise(study: TransferStudy, forest: Evaluation, draw: int) -> Evaluation:
    """The same evaluation with uniform noise on the scores, as large as the rounding error of ATLAS's figure."""
    noise = stream("rounding", study.config.seed, draw).uniform(-ATLAS_ROUNDING, ATLAS_ROUNDING, len(forest.pairs))
    return replace(forest, pairs=forest.pairs.assign(score=forest.pairs["score"] + noise))


def controls(study: TransferStudy, config: ControlsConfig, grid: ForestGrid, executor: Executor) -> Findings:
    found = Findings({})
    sets = {name: table for name, table in study.feature_sets.items() if name in ("typology", "grambank")}
    real = {name: study.forest(table) for name, table in sets.items()}
    evaluations = {("observed", name, 0): forest for name, forest in real.items()}
    for draw in range(config.shuffled_scores):
        evaluations["shuffled_scores", "typology", draw] = shuffled_scores(study, real["typology"], draw)
    for name, table in sets.items():
        for draw in range(config.shuffled_profiles):
            evaluations["shuffled_profiles", name, draw] = study.forest(shuffled_profiles(study, table, draw))
    with found.part("noise"):
        if not study.is_atlas:
            raise NotEnoughData("it mimics the rounding of ATLAS's figure")
        for draw in range(config.noise):
            evaluations["noise", "typology", draw] = with_noise(study, real["typology"], draw)
    predictions = predict_held_out(evaluations, executor)
    with found.part("shuffled_wals"):
        for draw, table in enumerate(shuffled_wals(study, config.shuffled_wals, grid, executor)):
            predictions["shuffled_wals", "typology", draw] = table
    for name, count in vars(config).items():
        if not count:
            found.skip(name, name, f"controls.{name} is 0")

    found.tables["draws"] = draws = accuracy_table(predictions, ["control", "features", "draw"])
    found.tables["summary"] = summary = summarise(draws)
    summary["tuned_on_these_folds"] = (summary["control"] == "shuffled_wals") | study.is_atlas
    keys = ["control", "features", "view"]
    found.metrics.update(as_metrics(summary, keys, ["rho", "rho_sd", "no_features_rho"]))
    found.metrics.update(as_metrics(summary.dropna(subset="p"), keys, ["p"]))
    return found


def shuffled_wals(study: TransferStudy, draws: int, grid: ForestGrid, executor: Executor) -> list[pd.DataFrame]:
    """The predictions from real Grambank and shuffled WALS, with each draw's `max_features` tuned on these folds."""
    study.need_wals()
    grambank = study.feature_sets["grambank"]
    wals = study.features.drop(columns=grambank.columns)
    unions = (grambank.join(shuffled_profiles(study, wals, draw)) for draw in range(draws))
    searches = [sweep_max_features(study.forest(union), grid, executor) for union in unions]
    return [search.held_out(search.table().index[0]) for search in searches]


def summarise(draws: pd.DataFrame) -> pd.DataFrame:
    """Each control's draws beside the observed ρ. The two nulls get a p-value."""
    keys = ["control", "features", "view"]
    is_real = draws["control"] == "observed"
    observed = draws[is_real].set_index(keys[1:])["rho"].to_dict()
    nulls = {name: rows["rho"].to_numpy() for name, rows in draws[~is_real].groupby(keys, sort=False)}
    return over_replicates(draws[~is_real], keys[:2]).assign(
        rho_min=[values.min() for values in nulls.values()],
        rho_max=[values.max() for values in nulls.values()],
        observed_rho=[observed[name[1:]] for name in nulls],
        p=[
            p_value(observed[name[1:]], values) if name[0] in ("shuffled_scores", "shuffled_profiles") else np.nan
            for name, values in nulls.items()
        ],
    )


EXPERIMENT = TransferExperiment(
    "Controls", lambda study, config, executor: controls(study, config.controls, config.tuning.grid, executor)
)
