"""Nested tuning: each LOLO fold picks its own settings, without any score of its hidden language."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
import pandas as pd

from glotlab.findings import Findings, NotEnoughData, Skip
from glotlab.transfer.config import ExperimentsConfig, ForestGrid
from glotlab.transfer.evaluation import Evaluation
from glotlab.transfer.measures import add_comparison
from glotlab.transfer.protocols import InnerFolds, number_languages
from glotlab.transfer.transfer_study import GridSearch, TransferExperiment, TransferStudy, as_text


def nested(study: TransferStudy, grid: ForestGrid, resamples: int, executor: Executor) -> Findings:
    found = Findings({})
    with found.part("nested", "nested tuning"):
        study.need(4)
        sets = study.feature_sets
        searches = {name: searches_for(study.forest(table), grid, executor) for name, table in sets.items()}
        predictions, choices = {}, []
        for name, (outer, inner) in searches.items():
            predictions[name], chosen = choose_in_folds(outer, inner)
            choices.append(chosen.assign(features=name))
        contrasts = [("typology", name) for name in sets if "metadata" in name]
        add_comparison(found, predictions, contrasts, resamples, study.config.seed)
        found.tables["choices"] = pd.concat(choices)
        for name, (outer, _) in searches.items():
            found.metrics[f"{name}_tuned_rho"] = outer.table()["rho"].iloc[0]
    return found


def searches_for(evaluation: Evaluation, grid: ForestGrid, executor: Executor) -> tuple[GridSearch, GridSearch]:
    """The grid search on the outer LOLO folds, and that on the inner folds."""
    return GridSearch(evaluation, grid, executor), GridSearch(
        replace(evaluation, protocol=InnerFolds()), grid, executor
    )


def choose_in_folds(outer: GridSearch, inner: GridSearch) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Predict each outer fold with the setting whose pooled R² inside it is best. Also returns those settings."""
    languages = number_languages(outer.evaluation.groups)[1]
    if (tests := inner.evaluation.tests()).empty:
        raise NotEnoughData("with two languages hidden, no pair is left to train on")
    both = np.array(inner.evaluation.protocol.hidden(languages))[tests["fold"]]
    # An inner fold hides two languages and tests the pairs of either. The one not in the pair is the outer fold's.
    in_pair = (both[:, :1] == tests[["source", "target"]].to_numpy(str)).any(axis=1)
    outer_language = np.where(in_pair, both[:, 1], both[:, 0])
    scores = tests["score"].to_numpy()
    errors = (inner.predictions() - scores[:, None]) ** 2

    best_settings, choices = [], []
    for language in languages:
        if not (inside := outer_language == language).any():
            raise NotEnoughData(f"without {language}, too few pairs are left to tune on")
        error = errors[inside].mean(axis=0)
        best_settings.append(int(error.argmin()))
        r2 = 1 - error.min() / variance if (variance := scores[inside].var()) else np.nan
        choices.append({"hidden": language, **as_text(outer.settings[best_settings[-1]]), "inner_r2": r2})
    held_out = outer.evaluation.tests()
    predicted = outer.predictions()[np.arange(len(held_out)), np.take(best_settings, held_out["fold"])]
    return held_out.assign(predicted=predicted), pd.DataFrame(choices)


def nested_if_enabled(study: TransferStudy, config: ExperimentsConfig, executor: Executor) -> Findings:
    if config.nested.enabled:
        return nested(study, config.tuning.grid, config.resamples, executor)
    reason = "nested.enabled is false, since it costs more than all other experiments together"
    return Findings({}, skips={"nested": Skip("nested tuning", reason)})


EXPERIMENT = TransferExperiment("Nested tuning", nested_if_enabled)
