"""Every figure of the word-order study. A part that was skipped has none."""

from collections.abc import Iterator

import pandas as pd

from glotlab.report.curves import (
    agreement_figure,
    asymmetry_figure,
    clusters_figure,
    coverage_figure,
    delta_figure,
    free_fixed_figure,
    learning_figure,
)
from glotlab.report.experiments import impossible_figure, subword_figure, sweep_figure
from glotlab.report.looks import looks_of, word_orders
from glotlab.report.order_run import OrderRun
from glotlab.report.pls import components_figure, pls_figure
from glotlab.report.style import Drawing


def order_figures(run: OrderRun, coverage: pd.DataFrame, losses: pd.DataFrame) -> Iterator[tuple[str, Drawing]]:
    orders = word_orders(run.headline.tables["languages"])
    looks = looks_of(run.splits.index, orders)

    def scale(points: pd.DataFrame) -> str:
        return f"This run: {run.scale(points)}."

    for learner, found in run.learners.items():
        curves, languages = found.tables["curves"], found.tables["languages"]
        yield f"{learner}_curves", delta_figure(curves, orders, scale(curves))
        if learner == "transformer":
            yield "transformer_learning", learning_figure(losses, scale(curves))
            if run.agreement.tables:
                yield "learners", agreement_figure(run.agreement, looks, scale(curves))
        if "PLS" not in found.skipped:
            yield f"{learner}_pls", pls_figure(found.tables, looks, scale(curves))
            yield f"{learner}_components", components_figure(found.tables, looks, scale(curves))
        if languages["delta_irregular"].notna().all():
            yield f"{learner}_clusters", clusters_figure(found.tables, looks, scale(curves))
    if paired := [found for found in run.learners.values() if found.tables["languages"]["asymmetry"].notna().all()]:
        yield "asymmetry", asymmetry_figure(paired, looks, f"This run: {run.scales(paired)}")
    if tested := [found for found in run.learners.values() if "free_fixed" in found.tables]:
        yield "free_fixed", free_fixed_figure(tested, looks, f"This run: {run.scales(tested)}")
    if run.subword.tables:
        yield "subword", subword_figure(run.subword, looks, scale(run.subword.tables["curves"]))
    if run.sweep.tables:
        yield "sweep", sweep_figure(run.sweep, looks, scale(run.sweep.tables["languages"]))
    if run.impossible.tables:
        yield "impossible", impossible_figure(run.impossible, looks, scale(run.impossible.tables["languages"]))
    yield "coverage", coverage_figure(coverage, looks, f"This run: {run.text_scale(run.headline.tables['curves'])}.")
