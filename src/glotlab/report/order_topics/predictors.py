"""How well a PLS model predicts a language's surprisal curve from measures of its vocabulary."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from glotlab.findings import Findings
from glotlab.report.order_plots import (
    ENDS_NOTE,
    MANY,
    ThetaAxis,
    legend_keys,
    name_lines,
    rows_height,
    scatter_languages,
)
from glotlab.report.order_run import NOT_IN_PAPER, OrderRun, Row, learner_of
from glotlab.report.style import GREY, INK, Drawing, canvas, dot_plot, legend, legend_below, panels, row
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, by_test, power_caveat, skipped
from glotlab.report.wording import (
    LEVEL,
    count,
    exact,
    extent,
    in_sentence,
    interval,
    joined,
    listed,
    number,
    p_is,
    with_p,
    words,
)

PREDICTION_QUESTION = "Does a language's vocabulary predict its surprisal curve?"
PAPER_R2, PAPER_HELD_OUT = "0.97", "0.93 to 0.99"
PREDICTION_PAPER = (
    f"Yes: R² is {PAPER_R2}, and {PAPER_HELD_OUT} for a language held out. We do not know how it defines a held-out R²."
)
PREDICTION_UNCERTAINTY = (
    "Nine measures of vocabulary predict the curve by partial least squares (PLS). A model can reach a high R² "
    "just by knowing the usual shape of a curve. Q² compares it with the mean curve of the training languages: "
    "0 is no better, and 1 is perfect. Its p comes from assigning the measures to the languages at random, "
    "which treats relatives as independent. The next question holds out a whole family."
)
ONLY_IF_ALIGNED = "ΔS per sentence can be compared between languages only if their texts are aligned."
PREDICTORS = {"vocabulary": "the nine measures", "fertility": "fertility alone", "free_fixed": "the free/fixed label"}
TARGETS = {"surprisal": "S", "delta": "ΔS", "delta_sentence": "ΔS per sentence"}


def prediction_answer(run: OrderRun) -> Answer:
    tables = []
    if len(rows := run.stacked("pls_baselines")):
        rows = rows.replace({"target": TARGETS, "predictors": PREDICTORS})
        frame = pick(rows, learner="Learner", target="Curve", predictors="Predictors", q2="Q²", p="p")
        tables.append(Table("prediction", "Held-out skill, beside simpler predictors", frame, ONLY_IF_ALIGNED))
    return Answer([prediction_claim(found) for found in run.learners.values()], PREDICTION_UNCERTAINTY, tables)


def prediction_claim(found: Findings) -> Claim:
    learner = learner_of(found.tables["curves"])
    if "pls" in found.skips:
        return skipped(learner, found.skips["pls"].reason)
    q2, p, baselines = found.metrics["pls_q2"], found.metrics["pls_q2_p"], found.tables["pls_baselines"]
    verdict = by_test(p, float(q2 > 0))
    says = "Vocabulary is not shown to predict a held-out language's curve better than the others' mean curve does"
    if verdict == Verdict.YES:
        says = "Vocabulary predicts a held-out language's curve better than the other languages' mean curve does"
    finding = f"{says}: Q² is {number(q2)} ({p_is(p)})."
    simpler = baselines.query("target == 'surprisal' and predictors != 'vocabulary' and q2 >= @q2")["predictors"]
    if verdict == Verdict.YES and len(simpler):
        finding += f" Q² is at least as high from {listed(simpler.map(PREDICTORS))}."
    if "pls_family_baselines" in found.tables:
        family = with_p(found.metrics["pls_family_q2"], found.metrics["pls_family_q2_p"])
        finding += f" With the language's whole family held out, Q² is {family}."
    rows = baselines.query("target == 'delta'").to_dict("records")
    skills = listed(f"{number(row['q2'])} from {PREDICTORS[row['predictors']]} ({p_is(row['p'])})" for row in rows)
    fit = f"R² is {number(found.metrics['pls_r2'])} as fitted, and {_held_out_r2(found)} for a language held out."
    plain = f"{says}. It scores {number(q2)}, on a scale where that mean curve has 0 and a perfect prediction 1."
    if verdict == Verdict.YES and len(simpler):
        plain += f" A model on {listed(simpler.map(PREDICTORS))} does at least as well."
    return Claim(learner, verdict, finding, f"{fit} For ΔS in place of S, Q² is {skills}.", plain)


def prediction_comparison(run: OrderRun) -> Iterator[Row]:
    fitted = run.having("pls_languages")
    yield Row("PLS R²", PAPER_R2, {name: number(found.metrics["pls_r2"]) for name, found in fitted.items()}, place=40)
    held_out = {name: _held_out_r2(found) for name, found in fitted.items()}
    yield Row("PLS R² of a held-out language", PAPER_HELD_OUT, held_out, place=41)
    q2 = {name: with_p(found.metrics["pls_q2"], found.metrics["pls_q2_p"]) for name, found in fitted.items()}
    yield Row("PLS Q² against the mean curve", "", q2, place=60)


def prediction_figures(run: OrderRun) -> Figures:
    """Each language's observed curve, and the one predicted by a model that never saw it."""
    for name, found in run.having("pls_languages").items():
        curves, predictions, fits = (found.tables[table] for table in ("curves", "pls_predictions", "pls_languages"))
        titles = [f"{fit['language']} (R² {number(fit['loo_r2'])})" for fit in fits.to_dict("records")]
        figure, axes = panels(titles, "S")
        axis = ThetaAxis(predictions["theta"])
        for ax, language in zip(axes, fits["language"], strict=True):
            rows, look = predictions[predictions["language"] == language], run.looks[language]
            others = predictions[predictions["language"] != language].groupby("theta")["observed"].mean()
            ax.plot(axis(rows["theta"]), rows["observed"], markersize=3, markeredgewidth=0.8, **look.point)
            ax.plot(axis(rows["theta"]), rows["held_out"], "--", color=INK, linewidth=1, label="predicted, held out")
            ax.plot(axis(others.index), others, ":", color=GREY, label="mean of the other languages")
            axis.label(ax)
        observed = Line2D([], [], color=GREY, marker="o", label="observed, in the language's colour")
        legend(figure, [observed, *axes[0].get_legend_handles_labels()[0]])
        title = f"{learner_of(curves)}: curves predicted from vocabulary"
        note = "R² is against the language's own mean, so a curve of the right shape at the wrong level scores low."
        yield f"{name}_pls", Drawing(figure, title, run.note(curves, note))


def _held_out_r2(found: Findings) -> str:
    return extent(found.tables["pls_languages"]["loo_r2"])


PREDICTION_TOPICS = [
    Topic("prediction", PREDICTION_QUESTION, PREDICTION_PAPER, prediction_answer, prediction_figures, place=60)
]


FAMILIES_QUESTION = "Does vocabulary predict the curves of a whole family that is held out?"
RIVALS = PREDICTORS | {"mean_curve": "the mean curve"}
FAMILIES_UNCERTAINTY = (
    "A held-out language can lean on its relatives, so here PLS is fitted without the whole family. Q² is 1 minus its "
    "squared error over that of a rival: the mean curve of the other families, or a line on fertility. Each family "
    "counts once. The two-sided p and the 95% interval come from changing the signs of the families' differences in "
    "error. They take the families for independent, although their models share training languages. A yes needs both "
    "rivals beaten on S. S and ΔS are means over tokens, so measures that count tokens predict them partly by "
    "arithmetic."
)


def families_answer(run: OrderRun) -> Answer:
    tables = []
    if len(rows := run.stacked("pls_family_baselines")):
        rows = rows.replace({"target": TARGETS, "predictors": RIVALS, "against": RIVALS})
        headers = {"learner": "Learner", "target": "Curve", "predictors": "Predictors", "against": "Against"}
        frame = pick(rows, **headers, q2="Q²", low="Low", high="High", p="p", families_better="Families won")
        tables.append(Table("prediction_families", "Skill on a held-out family", frame, ONLY_IF_ALIGNED))
    return Answer([families_claim(found) for found in run.learners.values()], FAMILIES_UNCERTAINTY, tables)


def families_claim(found: Findings) -> Claim:
    learner = learner_of(found.tables["curves"])
    if "pls_family_baselines" not in found.tables:
        skip = found.skips.get("pls_families")
        return skipped(learner, skip.reason if skip else "its analysis holds no family out")
    rows = found.tables["pls_family_baselines"].query("predictors == 'vocabulary'")
    tests = rows.set_index(["target", "against"]).to_dict("index")
    mean, fertility = tests["surprisal", "mean_curve"], tests["surprisal", "fertility"]
    first, second = (by_test(test["p"], test["q2"]) for test in (mean, fertility))
    than = {Verdict.YES: "better than", Verdict.OPPOSITE: "worse than", Verdict.OPEN: "not clearly better than"}
    finding = (
        f"On S, the nine measures are {than[first]} the other families' mean curve ({_skill(mean)}), "
        f"and {than[second]} fertility alone ({_skill(fertility)})."
    )
    detail = joined(
        f"They beat the mean curve in {mean['families_better']} of {count(mean['families'], 'family', 'families')}.",
        f"On ΔS, against the mean curve: {_skill(tests['delta', 'mean_curve'])}.",
        f"Against fertility: {_skill(tests['delta', 'fertility'])}.",
        power_caveat(2 / 2 ** mean["families"], count(mean["families"], "family", "families")),
    )
    plain = (
        f"Measures of vocabulary predict the {in_sentence(learner)}'s curves {than[first]} the other families' mean "
        f"curve does, and {than[second]} the number of tokens per word alone."
    )
    return Claim(learner, Verdict.PARTLY if first == Verdict.YES != second else first, finding, detail, plain)


def families_comparison(run: OrderRun) -> Iterator[Row]:
    cells = {
        name: with_p(found.metrics["pls_family_q2"], found.metrics["pls_family_q2_p"])
        for name, found in run.having("pls_family_baselines").items()
    }
    if cells:
        yield Row("PLS Q² with a family held out", "", cells, place=61)


def families_figures(run: OrderRun) -> Figures:
    """The headline learner's error in each held-out family, beside its rivals'."""
    if (table := run.headline.tables.get("pls_families")) is None:
        return
    figure = canvas(1.5 + 0.25 * table["family"].nunique(), 8)
    for ax, target in zip(row(figure, 2, shared=True), ["surprisal", "delta"], strict=True):
        own = table[table["target"] == target]
        labels = [f"{family} ({size})" for family, size in zip(own["family"], own["languages"], strict=True)]
        errors = {RIVALS[name]: np.sqrt(own[f"{name}_error"]) for name in ("vocabulary", "fertility", "mean_curve")}
        dot_plot(ax, labels, errors)
        ax.set(title=TARGETS[target], xlabel="root mean squared error (nats per token)", xlim=(0, None))
        if own_legend := ax.get_legend():
            own_legend.remove()
    legend(figure, ax.get_legend_handles_labels()[0])
    curves = run.headline.tables["curves"]
    note = run.note(curves, "Further left is better. The number of a family's languages is in brackets.")
    yield "pls_families", Drawing(figure, f"{learner_of(curves)}: error on each held-out family", note)


def _skill(test: dict[Any, float]) -> str:
    spread = "" if math.isnan(test["low"]) else f", {interval(test['low'], test['high'])}"
    return f"Q² = {number(test['q2'])}{spread}, {p_is(test['p'])}"


FAMILIES_TOPICS = [Topic("families", FAMILIES_QUESTION, NOT_IN_PAPER, families_answer, families_figures, place=61)]


COMPONENTS_QUESTION = "Which measures of vocabulary carry the prediction?"
PAPER_FIRST, PAPER_BOTH = "0.65 (0.26 to 0.76)", "0.79 (0.66 to 0.86)"
COMPONENTS_PAPER = (
    "The first component is coverage, and explains the original and reversed ends. The second is word types, word "
    f"length and fertility, and explains θ near 0. R² per θ averages {PAPER_FIRST} with one and {PAPER_BOTH} with both."
)
COMPONENTS_UNCERTAINTY = (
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


def components_answer(run: OrderRun) -> Answer:
    languages = run.headline.tables["languages"].set_index("language")
    measures = languages.loc[:, "asymmetry":].drop(columns="asymmetry")  # They are the columns after this one.
    frame = measures.reset_index().rename(columns=lambda name: words(name).capitalize())
    table = Table("vocabulary", "The measures of vocabulary", frame, MEASURES_NOTE)
    return Answer([components_claim(found) for found in run.learners.values()], COMPONENTS_UNCERTAINTY, [table])


def components_claim(found: Findings) -> Claim:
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


def components_comparison(run: OrderRun) -> Iterator[Row]:
    first, every = {}, {}
    for name, found in run.having("pls_thetas").items():
        by_components = found.tables["pls_thetas"].groupby("components")["r2"]
        cells = [f"{number(r2.mean())} ({extent(r2)})" for _, r2 in by_components]
        first[name], every[name] = cells[0], cells[-1]
    yield Row("PLS mean R² per θ, first component", PAPER_FIRST, first, place=50)
    yield Row("PLS mean R² per θ, all components", PAPER_BOTH, every, place=51)


def components_figures(run: OrderRun) -> Figures:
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


COMPONENTS_TOPICS = [
    Topic("components", COMPONENTS_QUESTION, COMPONENTS_PAPER, components_answer, components_figures, place=70)
]


def comparison(run: OrderRun) -> Iterator[Row]:
    yield from prediction_comparison(run)
    yield from families_comparison(run)
    yield from components_comparison(run)


TOPICS = [*PREDICTION_TOPICS, *FAMILIES_TOPICS, *COMPONENTS_TOPICS]
