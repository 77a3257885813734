"""The forest on only the most important features."""

import numpy as np
import pandas as pd

from glotlab.report.style import BASELINE_LINE, BLUE, GREY, SERIES, Drawing, canvas, jitter, legend, row
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, skipped
from glotlab.report.transfer.run import DESCRIPTION, Compared, TransferRun
from glotlab.report.wording import count, extent, joined, number, words

QUESTION = "How few features are enough?"
PAPER = (
    "One feature gives {selection/global_1_rho} and 200 give {selection/global_200_rho}, "
    "ranked with the hidden language seen; 200 give {selection/strict_200_rho} without."
)
TOP_K = {
    "selection/global_1_rho": 0.622,
    "selection/global_100_rho": 0.627,
    "selection/global_200_rho": 0.742,
    "selection/other_folds_100_rho": 0.716,
    "selection/other_folds_200_rho": 0.71,
    "selection/strict_200_rho": 0.734,
}
COMPARED = [Compared("matched budget", {"selection/budget_rho": 0.597}, place=60), Compared("top k", TOP_K, place=130)]


def answer(run: TransferRun) -> Answer:
    selection = run.found["selection"]
    top = selection.tables["top"].query("view == 'pooled'")
    whole, strict = top.query("ranking == 'all'").iloc[0], top.query("ranking == 'strict'").set_index("k")["rho"]
    if strict.empty:
        return Answer([skipped("", f"selection.top has no number below the {count(whole['k'], 'feature')}")], "")
    shown = strict.iloc[sorted({0, len(strict) // 2, len(strict) - 1})]
    parts = [f"{number(rho)} with {count(k, 'feature')}" for k, rho in zip(shown.index, shown, strict=True)]
    finding = (
        f"With features ranked on the training pairs alone, pooled ρ is {', '.join(parts)} and "
        f"{number(whole['rho'])} with all {whole['k']}. The baseline with no features has "
        f"{number(whole['no_features_rho'])}."
    )
    leaky = top.query("ranking == 'global'")["rho"]
    detail = f"This strict ranking gives {extent(strict)}, and one that has seen the hidden language {extent(leaky)}."
    if "budget" in selection.tables:
        size = len(selection.tables["budget"]["features"].iloc[0].split())
        detail += f" Random sets of {size} of the top features average {number(selection.metrics['budget_rho'])}."
    return Answer([Claim(run.forest_title, Verdict.UNTESTED, finding, detail)], joined(DESCRIPTION, run.tuning_note))


def figures(run: TransferRun) -> Figures:
    selection, figure = run.found["selection"], canvas(3.9)
    left, right = row(figure, 2, widths=[3, 2])
    top = selection.tables["top"].query("view == 'pooled'")
    whole = top[top["ranking"] == "all"]
    rankings = top.drop(whole.index).groupby("ranking", sort=False)
    for (colour, marker), (name, rows) in zip(SERIES, rankings, strict=False):
        rows = pd.concat([rows, whole])
        left.plot(rows["k"], rows["rho"], color=colour, marker=marker, markersize=4, label=words(name))
    if "budget" in selection.tables:
        rows = selection.tables["budget"].query("view == 'pooled'")
        sizes = (rows["features"].str.count(" ") + 1) * np.exp(jitter(len(rows)))
        left.scatter(sizes, rows["rho"], s=8, color=GREY, label="random sets of top features")
    left.axhline(whole["no_features_rho"].iloc[0], **BASELINE_LINE)
    left.set(xscale="log", xlabel="features kept", ylabel="pooled ρ")
    left.set_xticks(sorted(set(top["k"])), [str(k) for k in sorted(set(top["k"]))])
    left.minorticks_off()
    legend(figure, left.get_legend_handles_labels()[0])
    best = selection.tables["importance"].head(15)
    right.barh(best["feature"], best["importance"], color=BLUE)
    right.invert_yaxis()
    right.set_xlabel("fall in the ridge's held-out R² when shuffled")
    strict = "Only the strict ranking is blind to the hidden language."
    others = "The others, the random sets and the bars have seen its scores."
    note = run.note(strict, others, run.tuning_note, run.baseline_note)
    yield "selection", Drawing(figure, "How few features are enough", note)


TOPICS = [Topic("selection", QUESTION, PAPER, answer, figures, place=90)]
