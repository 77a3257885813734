"""How well vocabulary predicts the curves of a family that the PLS model never saw."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from glotlab.findings import Findings
from glotlab.report.order.run import NOT_IN_PAPER, OrderRun, Row, learner_of
from glotlab.report.order.topics.prediction import ONLY_IF_ALIGNED, PREDICTORS, TARGETS
from glotlab.report.style import Drawing, canvas, dot_plot, legend, row
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, by_test, power_caveat, skipped
from glotlab.report.wording import count, in_sentence, interval, joined, number, p_is, with_p

QUESTION = "Does vocabulary predict the curves of a whole family that is held out?"
RIVALS = PREDICTORS | {"mean_curve": "the mean curve"}
UNCERTAINTY = (
    "A held-out language can lean on its relatives, so here PLS is fitted without the whole family. Q² is 1 minus its "
    "squared error over that of a rival: the mean curve of the other families, or a line on fertility. Each family "
    "counts once. The two-sided p and the 95% interval come from changing the signs of the families' differences in "
    "error. They take the families for independent, although their models share training languages. A yes needs both "
    "rivals beaten on S. S and ΔS are means over tokens, so measures that count tokens predict them partly by "
    "arithmetic."
)


def answer(run: OrderRun) -> Answer:
    tables = []
    if len(rows := run.stacked("pls_family_baselines")):
        rows = rows.replace({"target": TARGETS, "predictors": RIVALS, "against": RIVALS})
        headers = {"learner": "Learner", "target": "Curve", "predictors": "Predictors", "against": "Against"}
        frame = pick(rows, **headers, q2="Q²", low="Low", high="High", p="p", families_better="Families won")
        tables.append(Table("prediction_families", "Skill on a held-out family", frame, ONLY_IF_ALIGNED))
    return Answer([claim(found) for found in run.learners.values()], UNCERTAINTY, tables)


def claim(found: Findings) -> Claim:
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


def comparison(run: OrderRun) -> Iterator[Row]:
    cells = {
        name: with_p(found.metrics["pls_family_q2"], found.metrics["pls_family_q2_p"])
        for name, found in run.having("pls_family_baselines").items()
    }
    if cells:
        yield Row("PLS Q² with a family held out", "", cells, place=61)


def figures(run: OrderRun) -> Figures:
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


TOPICS = [Topic("families", QUESTION, NOT_IN_PAPER, answer, figures, place=61)]
