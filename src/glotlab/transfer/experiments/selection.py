"""Feature selection: how few features the forest needs, and how much a ranking gains by seeing the test scores."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from glotlab.arrays import Floats, Numbers
from glotlab.findings import Findings, NotEnoughData
from glotlab.seeds import stream
from glotlab.transfer.config import SelectionConfig
from glotlab.transfer.evaluation import Evaluation, predict_held_out
from glotlab.transfer.features import feature_of_column
from glotlab.transfer.measures import WITH_SPREAD, accuracy_table, as_metrics, over_replicates
from glotlab.transfer.transfer_study import TransferExperiment, TransferStudy

BUDGET = 5  # the features in a random set, which are as many as the metadata has
BUDGET_POOL = 15  # They are drawn from this many of the best.


def permutation_importance(ridge: Ridge, design: Floats, scores: Floats, feature_of: Numbers) -> Floats:
    """How much the mean squared error rises when one feature's columns are shuffled together among these pairs.

    For a linear model the mean over all shuffles is known: with c the feature's part of the prediction and r the
    residual, it is 2 Var(c) + 2 Cov(r, c).
    """
    parts = np.zeros((feature_of.max() + 1, len(design)))
    np.add.at(parts, feature_of, (design * ridge.coef_).T)
    parts -= parts.mean(axis=1, keepdims=True)
    return np.asarray(2 * (parts * (parts + scores - ridge.predict(design))).mean(axis=1))


def importances(forest: Evaluation, feature_of: Numbers) -> dict[str, Floats]:
    """[folds, features] for each way to rank features, as shares of the variance. Only `strict` has no leakage.

    `global` is the mean over the folds of the importance on their test pairs. `other_folds` leaves the fold's own
    out of that mean, but the others still train on its language. `strict` uses the fold's training pairs alone.
    """
    design, scores = np.asarray(forest.design, float), forest.scores
    measured = []
    for fold in forest.folds():
        ridge = Ridge(alpha=1.0).fit(design[fold[0]], scores[fold[0]])
        train, test = (permutation_importance(ridge, design[rows], scores[rows], feature_of) for rows in fold)
        measured.append([train / (scores[fold[0]].var() or 1), test / (scores.var() or 1)])
    on_train, on_test = np.swapaxes(measured, 0, 1)
    rankings = {
        "global": np.broadcast_to(on_test.mean(axis=0), on_test.shape),
        "other_folds": (on_test.sum(axis=0) - on_test) / (len(on_test) - 1),
        "strict": on_train,
    }
    return {name: values.round(10) for name, values in rankings.items()}  # so that equal features tie on any machine


def feature_ranks(importance: Floats) -> Numbers:
    """The rank of each feature, from 0 for the most important. Of two equal features, the earlier ranks first."""
    return np.argsort(np.argsort(-importance, kind="stable"))


def selection(study: TransferStudy, config: SelectionConfig, executor: Executor) -> Findings:
    found = Findings({})
    forest, feature_of, count = study.forest(study.features), feature_of_column(study.features), study.features.shape[1]
    rankings = importances(forest, feature_of)
    evaluations = {("all", count): forest}
    for name, importance in rankings.items():
        for k in sorted(k for k in config.top if k < count):
            evaluations[name, k] = replace(forest, columns=(feature_ranks(importance) < k)[:, feature_of])
    found.tables["top"] = table = accuracy_table(predict_held_out(evaluations, executor), ["ranking", "k"])
    table["tuned_on_these_folds"] = table["ranking"].isin(["global", "other_folds"]) | study.is_atlas
    found.metrics.update(as_metrics(table.query("view == 'pooled'"), ["ranking", "k"], ["rho", "no_features_rho"]))

    ranked = pd.DataFrame({"feature": study.features.columns, "importance": rankings["global"][0]})
    ranked["strict_median_place"] = np.median(feature_ranks(rankings["strict"]), axis=0) + 1
    found.tables["importance"] = ranked = ranked.sort_values("importance", ascending=False, kind="stable")
    with found.part("budget", "matched budget"):
        found.tables["budget"] = table = matched_budget(study, list(ranked["feature"]), config.budget_sets, executor)
        means = over_replicates(table.assign(name="budget"), ["name"])
        found.metrics.update(as_metrics(means, ["name", "view"], WITH_SPREAD))
    return found


def matched_budget(study: TransferStudy, ranked: list[str], sets: int, executor: Executor) -> pd.DataFrame:
    """The forest's accuracy on random sets of `BUDGET` top features. `ranked` is the global ranking, which leaks."""
    if not sets:
        raise NotEnoughData("selection.budget_sets is 0")
    pool, evaluations = ranked[:BUDGET_POOL], {}
    for draw in range(sets):
        chosen = sorted(stream("matched budget", study.config.seed, draw).permutation(pool)[:BUDGET].tolist())
        evaluations[draw, " ".join(chosen)] = study.forest(study.features[chosen])
    return accuracy_table(predict_held_out(evaluations, executor), ["set", "features"]).assign(
        tuned_on_these_folds=True
    )


EXPERIMENT = TransferExperiment(
    "Selecting features", lambda study, config, executor: selection(study, config.selection, executor)
)
