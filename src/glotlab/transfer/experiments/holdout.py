"""The tuned forest under harder protocols than LOLO, and at other floors of Grambank coverage."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
import pandas as pd

from glotlab.findings import Findings, NotEnoughData
from glotlab.languages.typology import SEPARATOR
from glotlab.transfer.config import HoldoutConfig
from glotlab.transfer.evaluation import Evaluation, predict_held_out
from glotlab.transfer.experiments.lolo import tiers
from glotlab.transfer.measures import MEASURES, WITH_SPREAD, accuracy, accuracy_table, as_metrics, over_replicates
from glotlab.transfer.protocols import BothUnseen, LeaveGroupsOut, LeaveKLanguagesOut, Splitter
from glotlab.transfer.transfer_study import TransferExperiment, TransferStudy


def holdout(study: TransferStudy, config: HoldoutConfig, executor: Executor) -> Findings:
    found = Findings({})
    forest = study.forest(study.features)
    repeated: dict[str, list[Splitter]] = {}
    for k in config.group_sizes:
        with found.part(f"leave_{k}", f"leave {k} out"):
            study.need(k + 2)
            repeated[f"leave_{k}"] = [LeaveKLanguagesOut(k, (study.config.seed, n)) for n in range(config.repeats)]
    with found.part("both_unseen", "both unseen"):
        repeated["both_unseen"] = both_unseen(study, config)
    if repeated:
        found.tables["protocols"] = table = under_protocols(forest, repeated, executor)
        found.metrics.update(as_metrics(table, ["protocol", "view"], WITH_SPREAD))

    with found.part("groups", "script and family out"):
        found.tables["groups"] = groups_out(forest, groupings(study), executor)
        found.tables["group_means"] = means = group_means(found.tables["groups"])
        found.metrics.update(as_metrics(means, ["grouping", "mean"], [*MEASURES, "lolo_rho", "own_folds_rho"]))
        several = found.tables["groups"].query("grouping == 'script' and languages > 1")
        found.metrics.update(as_metrics(several, ["grouping", "group"], [*MEASURES, "lolo_rho", "own_folds_rho"]))

    floors = []
    for floor in sorted({study.floor, *config.coverage_floors}, reverse=True):
        with found.part(f"floor_{floor:g}", f"floor {floor:g}"):
            floors.append(table := tiers_and_unseen(replace(study, floor=floor), config, found, executor))
            shown = table.query("view == 'pooled' and model in ('tuned_forest', 'both_unseen')")
            found.metrics.update(as_metrics(shown.assign(name=f"floor_{floor:g}"), ["name", "model"]))
    found.tables["floors"] = pd.concat(floors)
    for table in found.tables.values():
        is_tuned = table["model"].isin(["tuned_forest", "both_unseen"]) if "model" in table else True
        table["tuned_on_these_folds"] = is_tuned & study.is_atlas
    return found


def both_unseen(study: TransferStudy, config: HoldoutConfig) -> list[Splitter]:
    study.need(2 * config.unseen_folds)
    return [BothUnseen(config.unseen_folds, (study.config.seed, n)) for n in range(config.repeats)]


def under_protocols(forest: Evaluation, protocols: Mapping[str, list[Splitter]], executor: Executor) -> pd.DataFrame:
    """The mean over each protocol's repeats, in the views that it has pairs for."""
    evaluations = {
        (name, n): replace(forest, protocol=protocol)
        for name, repeats in protocols.items()
        for n, protocol in enumerate(repeats)
    }
    table = accuracy_table(predict_held_out(evaluations, executor), ["protocol", "repeat"])
    return over_replicates(table[table["pairs"] > 0], ["protocol"])


def groupings(study: TransferStudy) -> dict[str, "pd.Series[str]"]:
    """Each way to group the languages. `family` is Glottolog's.

    The paper uses `wals_family`, under which a language that WALS lacks stays in every training set.
    """
    languages = study.languages
    roots = languages["lineage"].str.split(SEPARATOR).str[0]
    groups = {"script": languages["script"], "family": roots.where(roots != "", languages["name"])}
    if "wals" in study.feature_sets:
        groups["wals_family"] = languages["family"].where(languages["family"] != "")
    return groups


def groups_out(forest: Evaluation, groupings: Mapping[str, "pd.Series[str]"], executor: Executor) -> pd.DataFrame:
    """The accuracy with each whole group hidden, beside LOLO's on the same pairs.

    `lolo` is the paper's pooled figure, whose fold may have hidden the pair's other language and trained on the group's
    member. `own_folds` uses only the folds that hid a member, so it differs from hiding the group only in training on
    the other members. A group that leaves no pair to train on has no row.
    """
    members = {
        (grouping, str(group)): tuple(own.index)
        for grouping, labels in groupings.items()
        for group, own in labels.groupby(labels)
        if not np.isin(forest.groups, own.index).any(axis=1).all()
    }
    if not members:
        raise NotEnoughData("no script or family leaves a pair to train on")
    evaluations = {name: replace(forest, protocol=LeaveGroupsOut((hidden,))) for name, hidden in members.items()}
    predictions = predict_held_out({("", "lolo"): forest, **evaluations}, executor)
    lolo, rows = predictions.pop(("", "lolo")), []
    for (grouping, group), table in predictions.items():
        hidden = members[grouping, group]
        matched = accuracy(lolo, lolo["pooled"] & lolo[["source", "target"]].isin(hidden).any(axis=1))
        own = lolo[lolo["hidden"].isin(hidden)]
        own_rho = accuracy(own, ~own.duplicated(["source", "target"], keep="last"))["rho"]
        rows.append(
            {"grouping": grouping, "group": group, "languages": len(hidden), "members": " ".join(hidden)}
            | accuracy(table, table["pooled"])
            | {"lolo_rho": matched["rho"], "lolo_r2": matched["r2"], "own_folds_rho": own_rho}
        )
    return pd.DataFrame(rows)


def group_means(groups: pd.DataFrame) -> pd.DataFrame:
    """Means over the groups: `macro`, `weighted` by their pairs, and the macro mean of those with `several` languages.

    Hiding a group of one language is the same as its LOLO fold.
    """
    rows = []
    for grouping, own in groups.groupby("grouping", sort=False):
        values = own[[*MEASURES, "lolo_rho", "lolo_r2", "own_folds_rho"]]
        weightings = {"macro": own["pairs"] > 0, "weighted": own["pairs"], "several": own["languages"] > 1}
        for mean, weights in weightings.items():
            means = values.mul(weights, axis=0).sum() / values.notna().mul(weights, axis=0).sum()
            rows.append({"grouping": grouping, "mean": mean, "groups": (weights > 0).sum(), **means})
    return pd.DataFrame(rows)


def tiers_and_unseen(study: TransferStudy, config: HoldoutConfig, found: Findings, executor: Executor) -> pd.DataFrame:
    """The accuracy of the tiers under LOLO, and of the tuned forest when both languages of a pair are unseen."""
    study.need(3)
    models = tiers(study)
    tables = [accuracy_table(predict_held_out(models, executor), ["model"]).drop(columns="pairs")]
    with found.part(f"both_unseen_floor_{study.floor:g}", f"both unseen at floor {study.floor:g}"):
        unseen = under_protocols(models["tuned_forest"], {"both_unseen": both_unseen(study, config)}, executor)
        tables.append(unseen.rename(columns={"protocol": "model"})[tables[0].columns])
    return pd.concat(tables).assign(floor=study.floor, languages=len(study.languages))


EXPERIMENT = TransferExperiment(
    "Harder protocols", lambda study, config, executor: holdout(study, config.holdout, executor)
)
