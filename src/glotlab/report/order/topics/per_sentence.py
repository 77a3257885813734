"""What a random order costs a whole sentence. On aligned text this compares languages on the same content."""

import math

import pandas as pd

from glotlab.findings import Findings
from glotlab.report.order.run import NOT_IN_PAPER, OrderRun, interval_note, learner_of
from glotlab.report.style import BLUE, FAINT, Drawing, canvas, row
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, skipped
from glotlab.report.wording import interval, isolated, joined, number

QUESTION = "What does a random order cost a whole sentence?"
COST, LOW, HIGH = (f"delta_irregular_sentence{end}" for end in ("", "_low", "_high"))
UNCERTAINTY = (
    "A description, with no test. ΔS per token has the number of tokens in its denominator, which differs between "
    "languages for the same content. ΔS per sentence has not, so it can be compared where the sentences are aligned."
)
NOT_ALIGNED = "The texts are not aligned, so the languages cannot be compared on this."


def answer(run: OrderRun) -> Answer:
    claims = [_claim(run, found) for found in run.learners.values()]
    if not (measured := _measured(run)):
        return Answer(claims, "")
    rows = pd.concat(found.tables["languages"].assign(learner=_title(found)) for found in measured)
    unit = _unit(run)
    headers = {COST: f"ΔS per {unit}", LOW: "Low", HIGH: "High", "delta_irregular": "ΔS per token"}
    frame = pick(rows, learner="Learner", language="Language", **headers)
    note = joined(f"In nats, at θ = 0, with the 95% interval per {unit}.", "" if _is_aligned(run) else NOT_ALIGNED)
    return Answer(claims, UNCERTAINTY, [Table("per_sentence", f"What a random order costs a {unit}", frame, note)])


def _claim(run: OrderRun, found: Findings) -> Claim:
    if not _is_measured(found):
        return skipped(_title(found), "its thetas lack 0, or its results have no ΔS per sentence")
    languages, unit = found.tables["languages"].set_index("language"), _unit(run)
    ends = dict.fromkeys([str(languages[COST].idxmin()), str(languages[COST].idxmax())])
    costs = " to ".join(f"{number(languages[COST][name], 1)} in {isolated(name)}" for name in ends)
    finding = f"In nats per {unit}, a random order costs {'from ' * (len(ends) > 1)}{costs}."
    spreads = (f"{isolated(name)}: {interval(languages[LOW][name], languages[HIGH][name], 1)}." for name in ends)
    detail = joined(*spreads)
    if not _is_aligned(run):
        return Claim(_title(found), Verdict.UNTESTED, joined(finding, NOT_ALIGNED), detail)
    ranks = languages[[COST, "delta_irregular"]].rank().corr().to_numpy()[0, 1]
    if len(languages) > 2 and not math.isnan(ranks):
        detail += f" Over the languages, Spearman's ρ with ΔS per token is {number(ranks)}."
    return Claim(_title(found), Verdict.UNTESTED, f"{finding} The {unit}s are the same in every language.", detail)


def figures(run: OrderRun) -> Figures:
    """Only aligned text gets a figure, since one invites the reader to compare the languages."""
    if not (_is_aligned(run) and (measured := _measured(run))):
        return
    order = measured[0].tables["languages"].sort_values(COST, ascending=False).set_index("language")
    labels = [f"{name}{'' if pd.isna(family) else f', {family}'}" for name, family in order["family"].items()]
    figure, places = canvas(1 + 0.2 * len(order), 3 + 3.5 * min(2, len(measured))), range(len(order))
    for ax, found in zip(axes := row(figure, len(measured), shared=True), measured, strict=True):
        own = found.tables["languages"].set_index("language").loc[order.index]
        ax.hlines(places, own[LOW], own[HIGH], color=BLUE)
        ax.plot(own[COST], places, "o", color=BLUE)
        ax.set(title=_title(found), xlabel=f"ΔS at θ = 0 (nats per {_unit(run)})", axisbelow=True)
        ax.set_xlim(left=min(0, ax.get_xlim()[0]))
        ax.grid(axis="y", color=FAINT)
    axes[0].set_yticks(places, labels)
    axes[0].set_ylim(len(order) - 0.5, -0.5)
    intervals = (f"{_title(found)}: {interval_note(found.tables['curves'])}" for found in measured)
    note = run.note_on(measured, *intervals)
    yield "per_sentence", Drawing(figure, f"What a random order costs the same {_unit(run)}s", note)


def _is_measured(found: Findings) -> bool:
    return COST in found.tables["languages"] and bool(found.tables["languages"][COST].notna().all())


def _measured(run: OrderRun) -> list[Findings]:
    return list(filter(_is_measured, run.learners.values()))


def _title(found: Findings) -> str:
    return learner_of(found.tables["curves"])


def _is_aligned(run: OrderRun) -> bool:
    return "texts" in run.found and bool(run.found["texts"].metrics["aligned"])


def _unit(run: OrderRun) -> str:
    return "verse" if "texts" in run.found and run.found["texts"].metrics["verses"] else "sentence"


TOPICS = [Topic("per-sentence", QUESTION, NOT_IN_PAPER, answer, figures, place=15)]
