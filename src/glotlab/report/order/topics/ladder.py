"""The scale ladder: whether the paper's findings appear as the learner improves."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from glotlab.learners.registry import LEARNERS
from glotlab.order.competence import NGRAM
from glotlab.report.order.run import OrderRun
from glotlab.report.style import BLUE, FAINT, GREY, ORANGE, Drawing, canvas, legend
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, by_test, skipped
from glotlab.report.wording import count, interval, joined, number, p_is, signed, span

QUESTION = "As the learner improves, does the asymmetry appear, and does the gap between free and fixed order close?"
PAPER = "At its one scale, reversed orders cost more (p = 0.0098), and free and fixed order do not differ (p = 0.55)."
MEASURES = {
    "gap": "Surprisal minus the n-gram's",
    "delta_irregular": "ΔS at θ = 0",
    "asymmetry": "Asymmetry, S(−θ) − S(θ)",
    "free_fixed": "Free minus fixed order, in ΔS at θ = 0",
    "free_fixed_ratio": "Free over fixed order, in ΔS at θ = 0",
}
UNCERTAINTY = (
    "Estimates are means over the languages, with Student's 95% intervals over them, and p is from the exact rank "
    "test. All rungs share their test sentences and their permutations. Related languages count as independent."
)
Estimates = Mapping[Hashable, Mapping[Hashable, Any]]  # By measure, and then by column.


def answer(run: OrderRun) -> Answer:
    if "ladder" not in run.found:
        return Answer([skipped("", "ladder.enabled is false")], "")
    tables = run.found["ladder"].tables
    rungs, learner = tables["rungs"], tables["rungs"]["learner"].iloc[0]
    at_top = "learner == @learner and rung == rung.max()"
    top = rungs.query(at_top).set_index("measure").to_dict("index")
    change = tables["changes"].query("learner == @learner").set_index("measure").to_dict("index")
    warning = _undertrained(tables["languages"].query(at_top)["gap"]) if learner != NGRAM else ""
    claims = [_asymmetry(top, change, warning), _free_fixed(top, change, warning)]

    named = rungs.replace({"measure": MEASURES})
    frame = pick(
        named, sentences="Sentences", model="Model", measure="Measure", estimate="Mean", low="Low", high="High", p="p"
    )
    table = Table("ladder", "The scale ladder", frame, "In nats per token, but for the ratio.")
    scale = f"{count(rungs['rung'].max(), 'rung')} of {span(rungs['sentences'])} sentences; at the top a "
    return Answer(claims, UNCERTAINTY, [table], scale + top["gap"]["model"])


def _undertrained(gaps: "pd.Series[float]") -> str:
    if not (losing := (gaps > 0).sum()):
        return "There the learner beats the n-gram in every language."
    return f"There the learner is undertrained: it loses to the n-gram in {losing} of {count(len(gaps), 'language')}."


def _asymmetry(top: Estimates, change: Estimates, warning: str) -> Claim:
    own = top["asymmetry"]
    verdict = Verdict.UNTESTED if math.isnan(own["p"]) else by_test(own["p"], own["estimate"])
    finding = f"At the top rung the asymmetry is {_quoted(own)}."
    detail = f"From the lowest rung it changes by {_quoted(change['asymmetry'])}." if change else ""
    return Claim("The asymmetry appears", verdict, joined(finding, warning), detail)


def _free_fixed(top: Estimates, change: Estimates, warning: str) -> Claim:
    """The gap closes if it shrinks both as a difference and as a ratio, and no longer shows at the top."""
    subject = "The gap closes"
    if "free_fixed" not in top:
        return skipped(subject, "it needs two or more languages in each of labels.free and labels.fixed")
    own = top["free_fixed"]
    finding = f"At the top rung, free minus fixed order in ΔS at θ = 0 is {_quoted(own)}."
    if "free_fixed_ratio" not in change:
        return Claim(subject, Verdict.UNTESTED, joined(finding, warning))
    difference, ratio = change["free_fixed"], change["free_fixed_ratio"]
    at_first = own["estimate"] - difference["estimate"]
    verdicts = {
        by_test(difference["p"], -at_first * difference["estimate"]),
        by_test(ratio["p"], -at_first * (ratio["estimate"] - 1)),
    }
    remains = by_test(own["p"]) is Verdict.YES
    if Verdict.YES in verdicts:
        verdict = Verdict.YES if verdicts == {Verdict.YES} and not remains else Verdict.PARTLY
    else:
        verdict = Verdict.OPPOSITE if verdicts == {Verdict.OPPOSITE} else Verdict.OPEN
    detail = (
        f"From the lowest rung it changes by {_quoted(difference)}. The ratio of free to fixed order goes from "
        f"{number(top['free_fixed_ratio']['estimate'] / ratio['estimate'])} to "
        f"{number(top['free_fixed_ratio']['estimate'])} ({p_is(ratio['p'])} for the change)."
    )
    return Claim(subject, verdict, joined(finding, warning), detail)


def _quoted(one: Mapping[Hashable, Any]) -> str:
    return f"{signed(one['estimate'], 3)} nats per token ({interval(one['low'], one['high'], 3)}; {p_is(one['p'])})"


def figures(run: OrderRun) -> Figures:
    if "ladder" not in run.found:
        return
    rungs, languages = (run.found["ladder"].tables[name] for name in ("rungs", "languages"))
    climber = rungs["learner"].iloc[0]
    steps = rungs[rungs["learner"] == climber].drop_duplicates("rung")
    measures = [name for name in ("gap", "delta_irregular", "asymmetry", "free_fixed") if name in set(rungs["measure"])]
    figure = canvas(6)
    axes = list(figure.subplots(2, 2, sharex=True).flat)
    for ax, measure in zip(axes, measures, strict=False):
        if measure in languages:
            each = languages[languages["learner"] == climber].pivot(index="rung", columns="language", values=measure)
            ax.plot(each.index, each.to_numpy(), color=FAINT, linewidth=1)
        _draw_means(ax, rungs[rungs["measure"] == measure], climber)
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.set_xticks(steps["rung"], [f"{size:,}" for size in steps["sentences"]])
        ax.set(title=MEASURES[measure], ylabel="nats per token", xlim=(0.7, len(steps) + 0.3))
    for ax in axes[2:]:
        ax.set_xlabel("training sentences")
    for unused in axes[len(measures) :]:
        unused.remove()
    legend(figure, axes[1].containers)
    models = "; ".join(f"{size:,}: {model}" for size, model in zip(steps["sentences"], steps["model"], strict=True))
    note = f"Means over the languages, with 95% intervals. A faint line is one language. The rungs are {models}."
    yield "ladder", Drawing(figure, "The findings as text and model grow", note)


def _draw_means(ax: Axes, rows: pd.DataFrame, climber: str) -> None:
    """The n-gram stands a little to the right, so that neither learner hides the other's interval."""
    for learner, own in rows.groupby("learner", sort=False):
        if learner == NGRAM and own["measure"].iloc[0] == "gap":
            continue
        colour, marker, shift = (BLUE, "o", 0.0) if learner == climber else (ORANGE, "s", 0.05)
        errors = own["estimate"] - own["low"], own["high"] - own["estimate"]
        label = LEARNERS[str(learner)].title
        ax.errorbar(own["rung"] + shift, own["estimate"], errors, color=colour, marker=marker, capsize=2, label=label)


TOPICS = [Topic("ladder", QUESTION, PAPER, answer, figures, place=35)]
