"""Put the transfer topics together: as a chapter, as headline metrics, and as one table beside the paper's figures."""

import math
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from glotlab.plugins import entries
from glotlab.report import transfer_topics
from glotlab.report.page import Chapter, shortfall, without_verdicts
from glotlab.report.tables import Table, pick
from glotlab.report.topic import topics_in
from glotlab.report.transfer_run import BELOW_CHANCE, Scope, TransferRun
from glotlab.report.wording import exact, joined

TOPICS = topics_in(transfer_topics)
COMPARED = sorted(
    (rows for own in entries(transfer_topics, "COMPARED").values() for rows in own), key=lambda rows: rows.place
)
PAPER_SCOPE = Scope("paper", 387)
FIRST_TOPICS = ("new-target", "choosing", "metadata", "closeness", "sources")
MIN_TREES, MIN_RESAMPLES = 50, 200  # A run with fewer gets no verdicts, since they would change with the seed.
HEADLINE = {
    "lolo_rho": "lolo/tuned_forest_rho",
    "lolo_r2": "lolo/tuned_forest_r2",
    "nested_rho": "nested/typology_rho",
    "no_features_rho": "lolo/no_features_rho",
    "new_target_rho": "lolo/tuned_forest_new_target_rho",
    "no_features_new_target_rho": "lolo/tuned_forest_new_target_no_features_rho",
    "new_source_rho": "lolo/tuned_forest_new_source_rho",
    "no_features_new_source_rho": "lolo/tuned_forest_new_source_no_features_rho",
    "ndcg3": "lolo/tuned_forest_ndcg3",
    "no_features_ndcg3": "lolo/no_features_ndcg3",
    "shuffled_profiles_p": "controls/shuffled_profiles_typology_p",
}
# Metrics with these prefixes chose settings or features by the scores that they report.
SEARCHED = ("tuning/", "controls/shuffled_wals", "selection/global", "selection/other_folds", "selection/budget")
# Metrics with these prefixes use the forest that the paper tuned on ATLAS.
INHERITED = ("lolo/tuned_forest", "holdout/", "controls/", "selection/")


def transfer_chapter(run: TransferRun, trees: int, resamples: int) -> Chapter:
    """In a topic's `paper`, "{<experiment>/<metric>}" stands for the paper's figure as some topic has it."""
    figures = {name: exact(x) for rows in COMPARED for name, x in rows.paper.items() if x is not None}
    too_small = shortfall({"trees in a forest": (trees, MIN_TREES), "resamples": (resamples, MIN_RESAMPLES)})
    sections, scale, run = [], run.scale, run.named()
    for topic in TOPICS:
        answer, paper = topic.answer(run), topic.paper.format_map(figures)
        if "{" in topic.paper and not run.scope.is_atlas:
            paper = "Does not apply to your table."
        tables = [replace(table, names=run.names) for table in answer.tables]
        answer = replace(answer, scale=answer.scale or scale, tables=tables)
        sections.append((replace(topic, paper=paper), without_verdicts(answer) if too_small else answer))
    return Chapter(
        "transfer",
        "Transfer",
        "transfer.html",
        _scale(run),
        sections,
        _comparison(run),
        first_figure="matrix",
        first_topics=FIRST_TOPICS,
        too_small=too_small,
    )


def headline(run: TransferRun) -> dict[str, float]:
    """The tuned forest's figures, each with the baseline's beside it. What was skipped is absent."""
    metrics = run.metrics
    return {shown: metrics[name] for shown, name in HEADLINE.items() if name in metrics}


def beside_the_paper(run: TransferRun) -> pd.DataFrame:
    """`note` says why a figure is absent, or is not comparable with the paper's or the baseline's."""
    return pd.DataFrame(_rows(run)).assign(orientation=run.scope.orientation, features=run.scope.features)


def plot_table(run: TransferRun) -> pd.DataFrame:
    """The tuned forest's predictions for a new target, for `dvc plots show`."""
    new_target = run.found["lolo"].tables["predictions"].query("model == 'tuned_forest' and hidden == target")
    return new_target[["source", "target", "score", "predicted"]]


def _scale(run: TransferRun) -> str:
    """What a reader must know before comparing any answer with the paper's."""
    pairs = run.found["lolo"].tables["accuracy"].query("model == 'tuned_forest'").set_index("view")["pairs"]
    own = f"This run has {run.scale}"
    if not run.scope.is_atlas:
        return f"{own} The paper's values are about ATLAS, and do not apply. Scores are negated if lower is better."
    transposed = "This run follows the labels, so its sources are the paper's targets."
    guide = f"The paper's values, from {PAPER_SCOPE.features} features, are only a guide."
    return joined(
        f"{own} ATLAS (Longpre et al.) scores transfer in bilingual pretraining. It measured {pairs['measured']:,} of "
        "these pairs, and estimated the others with a model of its own. The text of its figure labels the rows as "
        "targets, and the paper takes them as sources. We had only that text, so the direction is not certain.",
        transposed if run.scope.orientation == "figure" else "",
        guide if run.scope != PAPER_SCOPE else "",
    )


def _comparison(run: TransferRun) -> Table:
    rows, is_atlas = beside_the_paper(run), run.scope.is_atlas
    if not is_atlas:
        rows = rows.dropna(subset="this_run")
    rows["note"] = rows["note"].map(lambda note: note.split(". ")[0]).where(rows["this_run"].isna())
    rows["tuned"] = rows["tuned_on_these_folds"].map({True: "yes"}).where(rows["this_run"].notna())
    figures = {"paper": "Paper", "this_run": "This run", "no_features": "No features", "nested": "Nested"}
    frame = pick(rows.astype(dict.fromkeys(figures, float)), metric="Metric", **figures, tuned="Tuned", note="Absent")
    title = "Transfer: this run beside the paper" if is_atlas else "Transfer: this run's metrics"
    note = joined(
        f"This run: {run.scope}. Tuned marks a figure whose settings or features were chosen on the scores it reports.",
        f"The paper: {PAPER_SCOPE}." if is_atlas else "",
        "A metric named a/b is the key b in data/a/metrics.json.",
        run.baseline_note,
    )
    return Table("transfer_paper", title, frame, note, remarks=["Absent"])


def _rows(run: TransferRun) -> Iterator[dict[str, object]]:
    metrics, is_atlas = run.metrics, run.scope.is_atlas
    differs = is_atlas and run.scope != PAPER_SCOPE
    for rows in COMPARED:
        for name, paper in rows.paper.items():
            stem, _, measure = name.rpartition("_")
            baseline = f"{stem}_no_features_{measure}"
            if measure in ("ndcg3", "spearman", "regret"):  # For rankings, the baseline is a model of its own.
                baseline = f"{name.partition('/')[0]}/no_features_{measure}"
            tuned = name.startswith(SEARCHED) or (is_atlas and name.startswith(INHERITED))
            notes = [f"the paper has {PAPER_SCOPE}"] if differs and paper is not None else []
            if math.isnan(metrics.get(name, math.nan)):
                notes = [_why_absent(name, run)]
            elif measure == "rho" and metrics.get(baseline, 0) < 0:
                notes.append(BELOW_CHANCE)
            yield {
                "experiment": rows.title,
                "metric": name,
                "paper": paper if is_atlas else None,
                "this_run": metrics.get(name),
                "sd": metrics.get(f"{name}_sd"),
                "no_features": metrics.get(baseline),
                "tuned_on_these_folds": tuned,
                "nested": metrics.get(_nested(name)) if tuned and _nested(name) != name else None,
                "note": "; ".join(notes),
            }


def _nested(name: str) -> str:
    """The metric that answers the same question with the settings chosen inside each fold."""
    name = name.replace("lolo/tuned_forest", "nested/typology").replace("tuning/", "nested/")
    return name.replace("_grid", "").replace("_sweep", "").replace("_finalists", "")


def _why_absent(name: str, run: TransferRun) -> str:
    """A skip explains a metric if its id begins the metric's name, or is the name of the whole experiment."""
    experiment, metric = name.split("/")
    if metric in run.found[experiment].metrics:
        return "undefined, since the scores or the predictions do not vary"
    for part, skip in run.found[experiment].skips.items():
        if part == experiment or metric.startswith(f"{part}_"):
            return skip.reason
    has_wals = "wals_forest_rho" in run.found["lolo"].metrics
    if not has_wals and any(word in name for word in ("wals", "grambank", "shared", "blank")):
        return "it needs WALS"
    return "not in this run"
