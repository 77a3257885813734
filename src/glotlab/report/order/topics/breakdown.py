"""Where the surprisal goes: ΔS by part of speech, relation, position and frequency."""

import math

import numpy as np
import pandas as pd

from glotlab.learners.registry import LEARNERS
from glotlab.order.breakdown import END
from glotlab.report.order.run import NOT_IN_PAPER, OrderRun
from glotlab.report.style import FAINT, GREY, SERIES, Drawing, canvas, legend, row
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict
from glotlab.report.wording import count, exact, extent, in_sentence, joined, listed, number, words

QUESTION = "Which words bear the cost of a disturbed order?"
GROUPINGS = {"upos": "part of speech", "deprel": "relation", "position": "position", "frequency": "training count"}
METHOD = (
    "Each test word is compared with itself in the original order. A part is its words' extra nats over all tokens, so "
    "the parts of one grouping add up to ΔS. A position is the word's in the original sentence."
)
MOST_ORDERS = len(SERIES)


def answer(run: OrderRun) -> Answer:
    tables = run.found["breakdown"].tables
    claims = [_claim(learner, tables) for learner in run.learners]
    means, ends = (_labelled(tables[name]) for name in ("means", "end_token"))
    shared = {"learner": "Learner", "order": "Order"}
    by_group = pick(means, **shared, by="By", group="Group", languages="Languages", words="Words", delta="Part of ΔS")
    by_language = pick(ends, **shared, language="Language", delta="Part of ΔS", low="Low", high="High", share="Share")
    uncertainty = f"A description, with no test. {METHOD} Intervals are 95%, over test sentences or repeats."
    each = "data/order_experiments/breakdown/parts.csv has each language's parts, with intervals."
    return Answer(
        claims,
        uncertainty,
        [
            Table("breakdown", "The parts of ΔS, as means over the languages", by_group, each),
            Table("end_token", "The end token's part of ΔS", by_language, "A share means little where ΔS is near 0."),
        ],
    )


def _claim(learner: str, tables: dict[str, pd.DataFrame]) -> Claim:
    """It describes the random order, or reversal if the run has none."""
    means, ends = (table[table["learner"] == learner] for table in (tables["means"], tables["end_token"]))
    shown = "mallows" if (means["perturbation"] == "mallows").any() else "reverse"
    own, total = means[means["perturbation"] == shown], 0.0
    largest = []
    for by, parts in own.groupby("by", sort=False):
        total, best = parts["delta"].sum(), parts[parts["group"] != END].sort_values("delta").iloc[-1]
        largest.append(f"by {GROUPINGS[str(by)]} {best['group']} ({number(best['delta'], 3)})")
    end, languages = ends.loc[ends["perturbation"] == shown, "delta"], ends["language"].nunique()
    finding = (
        f"{'A random order' if shown == 'mallows' else 'Reversal'} costs {number(total, 3)} nats per token on average "
        f"over {count(languages, 'language')}, of which the end token bears {number(end.mean(), 3)}."
    )
    detail = f"Among the words, the largest part is {listed(largest)}."
    if shown == "mallows":
        reversal = ends.loc[ends["perturbation"] == "reverse", "delta"]
        detail += f" Under reversal the end token's part is {extent(reversal, 3)}."
    return Claim(LEARNERS[learner].title, Verdict.UNTESTED, finding, detail)


def figures(run: OrderRun) -> Figures:
    for learner, found in run.learners.items():
        means = _labelled(run.found["breakdown"].tables["means"].query("learner == @learner"))
        orders, groupings = means["order"].unique(), means.groupby("by", sort=False)
        figure = canvas(1.4 + 0.19 * max(9, groupings["group"].nunique().max()))
        for ax, (by, parts) in zip(row(figure, groupings.ngroups), groupings, strict=True):
            groups = sorted(parts["group"].unique(), key=lambda group: group == END)
            wide = parts.pivot(index="group", columns="order", values="delta").loc[groups]
            places = np.arange(len(groups))
            for (colour, marker), order in zip(SERIES, orders, strict=False):
                ax.plot(wide[order], places, marker, color=colour, markersize=4.5, alpha=0.85, label=order)
            ax.axvline(0, color=GREY, linewidth=0.6)
            ax.axhline(len(groups) - 1.5, color=GREY, linewidth=0.6, linestyle=":")
            ax.set_yticks(places, groups)
            ax.set(title=f"By {by}", ylim=(len(groups) - 0.5, -0.5), xlabel="part of ΔS (nats per token)")
            ax.grid(axis="y", color=FAINT)
            ax.locator_params(axis="x", nbins=4)
        legend(figure, ax.get_legend_handles_labels()[0])
        more = f"The table has {count(len(orders) - MOST_ORDERS, 'more order')}." if len(orders) > MOST_ORDERS else ""
        note = run.note(found.tables["curves"], joined("Means over the languages.", METHOD, more))
        yield f"{learner}_breakdown", Drawing(figure, f"Where ΔS goes: {in_sentence(LEARNERS[learner].title)}", note)


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    orders = [
        words(name) if math.isnan(theta) else f"θ = {exact(theta)}"
        for name, theta in zip(table["perturbation"], table["theta"], strict=True)
    ]
    labelled = table.assign(order=orders, learner=[LEARNERS[name].title for name in table["learner"]])
    return labelled.assign(by=table["by"].map(GROUPINGS)) if "by" in table else labelled


TOPICS = [Topic("breakdown", QUESTION, NOT_IN_PAPER, answer, figures, place=92)]
