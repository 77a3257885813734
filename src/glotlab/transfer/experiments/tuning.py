"""The paper's grid searches. Each picks its settings on the folds that then score them, so all are optimistic."""

from concurrent.futures import Executor
from dataclasses import replace

import pandas as pd

from glotlab.findings import Findings
from glotlab.transfer.config import ForestGrid, TuningConfig
from glotlab.transfer.evaluation import Evaluation, predict_held_out
from glotlab.transfer.measures import (
    MEASURES,
    WITH_SPREAD,
    accuracy_table,
    as_metrics,
    interval_metrics,
    over_replicates,
    rho_intervals,
)
from glotlab.transfer.protocols import LeaveKLanguagesOut
from glotlab.transfer.transfer_study import (
    GridSearch,
    TransferExperiment,
    TransferStudy,
    as_text,
    sweep_max_features,
    with_settings,
)


def tuning(study: TransferStudy, config: TuningConfig, resamples: int, executor: Executor) -> Findings:
    found = Findings({})
    tuned = {name: table for name, table in study.feature_sets.items() if name not in ("grambank", "wals")}
    searches = {name: GridSearch(study.forest(table), config.grid, executor) for name, table in tuned.items()}
    with found.part("database_sweeps", "each database's sweep"):
        found.tables["sources"] = table = database_sweeps(study, config.grid, executor)
        found.metrics.update(as_metrics(table.drop_duplicates("features").assign(step="sweep"), ["features", "step"]))

    grids, finals, seed = {}, {}, study.config.seed
    leave_two_out: dict[tuple[str, int], Evaluation] = {}
    for name, search in searches.items():
        grids[name] = search.table()
        finals[name] = finalists(study, search, list(grids[name].index[: config.finalists]), config.seeds, executor)
        winner = with_settings(search.evaluation, **search.settings[finals[name]["setting"].iloc[0]])
        leave_two_out |= {
            (name, n): replace(winner, protocol=LeaveKLanguagesOut(2, (seed, n))) for n in range(config.seeds)
        }
    found.tables.update(grid=_stacked(grids), finalists=_stacked(finals).drop(columns="setting"))
    found.tables["intervals"] = intervals = winners_compared(searches, grids, resamples, seed)
    found.metrics.update(interval_metrics(intervals.query("model == 'typology'")))
    with found.part("leave_2", "the winners with two languages out"):
        study.need(4)
        table = accuracy_table(predict_held_out(leave_two_out, executor), ["features", "repeat"], ["pooled"])
        found.tables["leave_2"] = over_replicates(table, ["features"]).assign(tuned_on_these_folds=True)
    for step, measures in {"grid": MEASURES, "finalists": WITH_SPREAD, "leave_2": WITH_SPREAD}.items():
        if step in found.tables:
            best = found.tables[step].drop_duplicates("features").assign(step=step)
            found.metrics.update(as_metrics(best, ["features", "step"], measures))
    return found


def finalists(
    study: TransferStudy, search: GridSearch, indices: list[int], seeds: int, executor: Executor
) -> pd.DataFrame:
    """The accuracy of the search's settings at these indices over consecutive seeds, with the best mean R² first."""
    evaluations = {
        (index, seed): with_settings(search.evaluation, **search.settings[index], random_state=seed)
        for index in indices
        for seed in range(study.config.seed, study.config.seed + seeds)
    }
    table = accuracy_table(predict_held_out(evaluations, executor), ["setting", "seed"], ["pooled"])
    means = over_replicates(table, ["setting"]).drop(columns="view")
    described = pd.DataFrame([as_text(search.settings[index]) for index in indices]).join(means)
    return described.sort_values("r2", ascending=False, kind="stable")


def winners_compared(
    searches: dict[str, GridSearch], grids: dict[str, pd.DataFrame], resamples: int, seed: int
) -> pd.DataFrame:
    """Typology against metadata, each at its best point of the grid."""
    best = {name: search.held_out(grids[name].index[0]) for name, search in searches.items()}
    contrasts = [("typology", name) for name in best if name != "typology"]
    return rho_intervals(best, contrasts, resamples, seed).assign(tuned_on_these_folds=True)


def database_sweeps(study: TransferStudy, grid: ForestGrid, executor: Executor) -> pd.DataFrame:
    """Sweep each database and their union. The `shared` sets have only the languages that WALS describes."""
    study.need_wals()
    sets = {name: study.feature_sets[name] for name in ("typology", "grambank", "wals")}
    sets |= {f"shared_{name}": sets[name].loc[sets["wals"].index] for name in ("typology", "grambank")}
    searches = {name: sweep_max_features(study.forest(table), grid, executor) for name, table in sets.items()}
    return _stacked({name: search.table() for name, search in searches.items()})


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["features"]).reset_index("features").assign(tuned_on_these_folds=True)


EXPERIMENT = TransferExperiment(
    "Tuning", lambda study, config, executor: tuning(study, config.tuning, config.resamples, executor)
)
