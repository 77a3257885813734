"""The scale ladder: whether the paper's findings appear as the learner improves."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from glotlab.learners.registry import LEARNERS, NGRAM
from glotlab.report.order.run import OrderRun, signed_rank_claim
from glotlab.report.order.topics.asymmetry import SAYS
from glotlab.report.style import BLUE, FAINT, GREY, ORANGE, Drawing, canvas, legend
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, by_test, checked, power_caveat, skipped
from glotlab.report.wording import LEVEL, count, interval, joined, number, p_is, signed, span

QUESTION = "As the learner improves, does the asymmetry appear, and does the gap between free and fixed order close?"
PAPER = "At its one scale, reversed orders cost more (p = 0.0098), and free and fixed order do not differ (p = 0.55)."
MEASURES = {
    "gap": "Surprisal minus the trigram's",
    "delta_irregular": "ΔS at θ = 0",
    "asymmetry": "Asymmetry, S(−θ) − S(θ)",
    "free_fixed": "Free minus fixed order, in ΔS at θ = 0",
    "free_fixed_ratio": "Free over fixed order, in ΔS at θ = 0",
}
UNCERTAINTY = (
    "Estimates are means over the languages, with Student's 95% intervals, and p is from the exact two-sided "
    "rank test. All rungs share their test sentences and their permutations. Related languages count as independent. "
    "Where languages differ in size, a rung is named after its smallest."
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
    languages = tables["languages"].query(at_top)
    competence = _competence(languages) if learner != NGRAM else ""
    claims = [_asymmetry(languages, top, change), _free_fixed(languages, top, change)]
    both = joined(*(claim.finding for claim in claims if claim.verdict != Verdict.SKIPPED), competence)
    claims = [replace(claim, finding=joined(claim.finding, competence)) for claim in claims]
    claims[0] = replace(claims[0], plain=both)  # The page's opening quotes one claim of a topic.

    named = rungs.replace({"measure": MEASURES})
    frame = pick(
        named, sentences="Sentences", model="Model", measure="Measure", estimate="Mean", low="Low", high="High", p="p"
    )
    table = Table("ladder", "The scale ladder", frame, "In nats per token, but for the ratio.")
    scale = f"{count(rungs['rung'].max(), 'rung')} of {span(rungs['sentences'])} sentences; at the top a "
    return Answer(claims, UNCERTAINTY, [table], scale + top["asymmetry"]["model"])


def _competence(top: pd.DataFrame) -> str:
    """The gap to the trigram at the top rung, judged in each language by its paired interval."""
    all_languages = count(len(top), "language")
    if losing := (top["gap_low"] > 0).sum():
        return f"There the trigram beats the learner in {losing} of {all_languages}."
    return f"There the learner is shown to beat the trigram in {(top['gap_high'] < 0).sum()} of {all_languages}."


def _asymmetry(languages: pd.DataFrame, top: Estimates, change: Estimates) -> Claim:
    values, p = languages["asymmetry"], top["asymmetry"]["p"]
    verdict, finding, caveat = signed_rank_claim(values, p, 2, SAYS, ("top rung's median", values.median()))
    detail = f"The mean is {_quoted(top['asymmetry'])}."
    if change:
        detail += f" From the lowest rung it changes by {_quoted(change['asymmetry'])}."
    return Claim("The asymmetry", Verdict.UNTESTED if math.isnan(p) else verdict, finding, joined(detail, caveat))


def _free_fixed(languages: pd.DataFrame, top: Estimates, change: Estimates) -> Claim:
    """The gap closes if it narrows both as a difference and as a ratio, and no longer shows at the top."""
    subject = "The closing of the gap"
    if "free_fixed" not in top:
        return skipped(subject, "it needs two or more languages in each of labels.free and labels.fixed")
    finding = f"At the top rung, free minus fixed order in ΔS at θ = 0 is {_quoted(top['free_fixed'])}."
    if remains := top["free_fixed"]["p"] < LEVEL:
        finding += " So the two groups differ there."
    if "free_fixed_ratio" not in change:
        return Claim(subject, Verdict.UNTESTED, finding)
    difference, ratio = top["free_fixed"]["estimate"], top["free_fixed_ratio"]["estimate"]
    first_difference = difference - change["free_fixed"]["estimate"]
    first_ratio = ratio / change["free_fixed_ratio"]["estimate"]
    verdict = checked(
        by_test(change["free_fixed"]["p"], abs(first_difference) - abs(difference)),
        by_test(change["free_fixed_ratio"]["p"], abs(math.log(first_ratio)) - abs(math.log(ratio))),
    )
    if verdict is Verdict.YES and remains:
        verdict = Verdict.PARTLY
    detail = (
        f"From the lowest rung it changes by {_quoted(change['free_fixed'])}. The ratio of free to fixed order goes "
        f"from {number(first_ratio)} to {number(ratio)} ({p_is(change['free_fixed_ratio']['p'])} for the change)."
    )
    free, fixed = ((languages["word_order"] == label).sum() for label in ("free", "fixed"))
    caveat = power_caveat(2 / math.comb(free + fixed, free), f"{free} languages against {fixed}")
    return Claim(subject, verdict, finding, joined(detail, caveat))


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
    legend(figure, axes[measures.index("asymmetry")].containers)
    models = "; ".join(f"{size:,}: {model}" for size, model in zip(steps["sentences"], steps["model"], strict=True))
    note = f"Means over the languages, with 95% intervals. A faint line is one language. The rungs are {models}."
    yield "ladder", Drawing(figure, "The findings as text and model grow", note)


def _draw_means(ax: Axes, rows: pd.DataFrame, climber: str) -> None:
    """The n-gram stands a little to the right, so that neither learner hides the other's interval."""
    for learner, own in rows.groupby("learner", sort=False):
        colour, marker, shift = (BLUE, "o", 0.0) if learner == climber else (ORANGE, "s", 0.05)
        errors = own["estimate"] - own["low"], own["high"] - own["estimate"]
        label = LEARNERS[str(learner)].title
        ax.errorbar(own["rung"] + shift, own["estimate"], errors, color=colour, marker=marker, capsize=2, label=label)


TOPICS = [Topic("ladder", QUESTION, PAPER, answer, figures, place=35)]
