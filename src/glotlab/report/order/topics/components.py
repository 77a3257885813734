"""The components of the PLS model, and the measures of vocabulary that they are made of."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.ticker import NullLocator

from glotlab.findings import Findings
from glotlab.report.order.looks import (
    ENDS_NOTE,
    MANY,
    ThetaAxis,
    legend_keys,
    name_lines,
    rows_height,
    scatter_languages,
)
from glotlab.report.order.run import OrderRun, Row, learner_of
from glotlab.report.style import GREY, INK, Drawing, canvas, legend, legend_below, row
from glotlab.report.tables import Table
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, skipped
from glotlab.report.wording import LEVEL, count, exact, extent, joined, listed, number, words

QUESTION = "Which measures of vocabulary carry the prediction?"
PAPER_FIRST, PAPER_BOTH = "0.65 (0.26 to 0.76)", "0.79 (0.66 to 0.86)"
PAPER = (
    "The first component is coverage, and explains the original and reversed ends. The second is word types, word "
    f"length and fertility, and explains θ near 0. R² per θ averages {PAPER_FIRST} with one and {PAPER_BOTH} with both."
)
UNCERTAINTY = (
    "A description, with no test. The measures are correlated, and with few languages their loadings are "
    "unstable. They say little where the model does not predict."
)
MEASURES_NOTE = (
    "On the training split. Coverage is the share of the text held by the most frequent types. Its integral is the "
    "area under the word coverage curve, and its similarity the slope of subword on word coverage. Fertility is "
    "subwords per word. We defined the measures of coverage ourselves."
)
NEAR_LARGEST = 0.8  # A loading is named if it is at least this share of the component's largest.
SHADES = INK, "#999999"


def answer(run: OrderRun) -> Answer:
    languages = run.headline.tables["languages"].set_index("language")
    measures = languages.loc[:, "asymmetry":].drop(columns="asymmetry")  # They are the columns after this one.
    frame = measures.reset_index().rename(columns=lambda name: words(name).capitalize())
    table = Table("vocabulary", "The measures of vocabulary", frame, MEASURES_NOTE)
    return Answer([claim(found) for found in run.learners.values()], UNCERTAINTY, [table])


def claim(found: Findings) -> Claim:
    learner = learner_of(found.tables["curves"])
    if "pls" in found.skips:
        return skipped(learner, found.skips["pls"].reason)
    loadings = found.tables["pls_loadings"].set_index("measure").abs().iloc[:, :2]
    finding = "; the second ".join(_loads(loadings[name]) for name in loadings)
    thetas = found.tables["pls_thetas"]
    means = thetas.groupby("components")[["r2", "loo_r2"]].mean()
    fits = listed(
        f"{number(means['r2'][k])} with {count(k, 'component')} ({number(means['loo_r2'][k])} held out)"
        for k in sorted({1, len(means)})
    )
    first = thetas.query("components == 1").set_index("theta")["r2"]
    nearest = float(min(first.index, key=abs))
    detail = (
        f"Over the languages at each θ, R² averages {fits}. With the first alone it is {number(first[math.inf])} "
        f"for the original order and {number(first[nearest])} at θ = {exact(nearest)}."
    )
    predicts = found.metrics["pls_q2"] > 0 and found.metrics["pls_q2_p"] < LEVEL
    doubt = "" if predicts else "This says little, since the model is not shown to predict."
    return Claim(learner, Verdict.UNTESTED, joined(f"The first component loads {finding}.", doubt), detail)


def comparison(run: OrderRun) -> Iterator[Row]:
    first, every = {}, {}
    for name, found in run.having("pls_thetas").items():
        by_components = found.tables["pls_thetas"].groupby("components")["r2"]
        cells = [f"{number(r2.mean())} ({extent(r2)})" for _, r2 in by_components]
        first[name], every[name] = cells[0], cells[-1]
    yield Row("PLS mean R² per θ, first component", PAPER_FIRST, first, place=50)
    yield Row("PLS mean R² per θ, all components", PAPER_BOTH, every, place=51)


def figures(run: OrderRun) -> Figures:
    for name, found in run.having("pls_thetas").items():
        yield f"{name}_components", components_figure(run, found.tables)
    yield "coverage", coverage_figure(run)


def components_figure(run: OrderRun, tables: dict[str, pd.DataFrame]) -> Drawing:
    """Where the components put the languages and the measures, and which θ they explain."""
    if len(run.looks) <= MANY:
        left, middle, right = row(figure := canvas(3.7), 3, widths=[1.3, 0.55, 1.1])
    else:
        left, middle, right = (figure := canvas(7.4)).subplot_mosaic("aa;bc", height_ratios=[3, 2]).values()
    scores = tables["pls_languages"].merge(tables["languages"], on="language")
    second = "component_2" if "component_2" in scores else "surprisal_original"
    scatter_languages(left, scores, "component_1", second, run.looks)
    left.set(xlabel="component 1", ylabel=words(second), title="Scores")

    loadings = tables["pls_loadings"].set_index("measure").iloc[:, :2]
    places = np.arange(len(loadings))
    for k, (name, shade) in enumerate(zip(loadings, SHADES, strict=False)):
        middle.barh(places + 0.4 * k - 0.2, loadings[name], 0.4, color=shade, label=words(name))
    middle.set_yticks(places, [words(name) for name in loadings.index])
    middle.invert_yaxis()
    middle.axvline(0, color=GREY, linewidth=0.6)
    middle.set_title("Loadings")
    legend_below(middle, 1, 0.13)

    thetas = tables["pls_thetas"]
    axis = ThetaAxis(thetas["theta"])
    for k, shade, marker in zip(sorted({1, thetas["components"].max()}), SHADES, "os", strict=False):
        rows = thetas[thetas["components"] == k]
        for r2, line, name in (rows["r2"], "-", "fitted"), (rows["loo_r2"], ":", "held out"):
            right.plot(axis(rows["theta"]), r2, marker + line, color=shade, label=f"{k}, {name}", markersize=3)
    axis.label(right)
    right.axhline(0, color=GREY, linewidth=0.6)
    right.set_title("R² at each θ, by components used")
    legend_below(right, 2, 0.13)
    title = f"{learner_of(tables['curves'])}: the components of the PLS model"
    return Drawing(figure, title, run.note(tables["curves"], run.marker_note, ENDS_NOTE))


def coverage_figure(run: OrderRun) -> Drawing:
    figure = canvas(max(3.8, rows_height(run.looks)))
    for ax, unit in zip(row(figure, 2, shared=True), ("word", "subword"), strict=True):
        for i, (language, rows) in enumerate(run.coverage.groupby("language", sort=False)):
            ax.plot(rows["rank"], rows[unit], linewidth=1, markevery=(i % 10, 10), **run.looks[str(language)].point)
        ax.set(xscale="log", xlabel="rank", ylim=(0, 1.02), title=f"{unit.capitalize()}s")
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.xaxis.set_minor_locator(NullLocator())
    name_lines(figure.axes[0], run.coverage, "rank", "word", run.looks)
    figure.axes[0].set_ylabel("share of the training text")
    legend(figure, legend_keys(run.looks))
    note = joined(run.marker_note, f"This run: {run.text_scale(run.headline.tables['curves'])}.")
    return Drawing(figure, "How much text the most frequent types cover", note)


def _loads(sizes: "pd.Series[float]") -> str:
    """Name every loading near the largest, since naming a fixed number would pick among near ties by chance."""
    near = sizes >= NEAR_LARGEST * sizes.max()
    if 3 * near.sum() <= 2 * len(sizes):
        return f"most on {listed(map(words, sizes[near].sort_values(ascending=False, kind='stable').index))}"
    return "about equally on all measures" + ("" if near.all() else f" but {listed(map(words, sizes.index[~near]))}")


TOPICS = [Topic("components", QUESTION, PAPER, answer, figures, place=70)]
