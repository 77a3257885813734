"""The controls: the forest on shuffled profiles, on shuffled scores and on scores with noise added."""

from collections.abc import Iterator

import numpy as np

from glotlab.findings import Findings
from glotlab.report.style import BASELINE_LINE, BLUE, ORANGE, Drawing, canvas, jitter, legend
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, by_test, skipped
from glotlab.report.transfer.run import VIEWS, Compared, TransferRun, shuffles_caveat
from glotlab.report.wording import LEVEL, count, extent, joined, number, p_is, words

QUESTION = "Is it typology that predicts, rather than just the identity of the languages?"
PAPER = (
    "It shuffles only the scores (p = {controls/shuffled_scores_typology_p}), "
    "which any model that can identify the languages will beat."
)
UNCERTAINTY = (
    "A profile is all of a language's features. In a shuffle each language takes another's, which still "
    "identifies it. Real profiles also reflect kinship and area, so a lead need not be due to grammar. p "
    "is one-sided, and with B shuffles at least 1/(B + 1). Nothing corrects for the three views."
)
TITLE = "The forest on shuffled and blurred inputs"
NULLS = {
    "controls/shuffled_scores_typology_p": 0.005,
    "controls/shuffled_profiles_typology_rho": None,
    "controls/shuffled_profiles_typology_p": None,
}
COMPARED = [
    Compared("nulls", NULLS, place=90),
    Compared("digitization noise", {"controls/noise_typology_rho": 0.705}, place=180),
]


def answer(run: TransferRun) -> Answer:
    controls, tables = run.found["controls"], []
    if len(rows := controls.tables["summary"]):
        rows = rows.assign(**{name: rows[name].map(words) for name in ("control", "features", "view")})
        headers = {"replicates": "Draws", "observed_rho": "Real ρ", "rho": "Mean ρ", "rho_sd": "SD", "p": "p"}
        frame = pick(rows, control="Control", features="Features", view="View", **headers)
        tables.append(Table("controls", TITLE, frame))
    return Answer(list(claims(controls)), joined(UNCERTAINTY, run.tuning_note), tables)


def claims(controls: Findings) -> Iterator[Claim]:
    if "shuffled_profiles" in controls.skips:
        yield skipped("", controls.skips["shuffled_profiles"].reason)
        return
    rows = controls.tables["summary"].query("features == 'typology'").set_index(["view", "control"]).to_dict("index")
    for view, subject in VIEWS.items():
        row = rows[view, "shuffled_profiles"]
        verdict = by_test(row["p"], float(row["observed_rho"] > 0))
        says = "predict better than" if verdict == Verdict.YES else "are not shown to predict better than"
        finding = (
            f"The real profiles {says} shuffled ones: ρ is {number(row['observed_rho'])}, against a mean of "
            f"{number(row['rho'])} in {count(row['replicates'], 'shuffle')} ({p_is(row['p'])})."
        )
        if verdict == Verdict.YES and row["p"] * len(VIEWS) >= LEVEL:
            finding += f" That would not pass a correction for the {len(VIEWS)} views."
        detail = [f"The shuffles give {extent([row['rho_min'], row['rho_max']])}.", shuffles_caveat(row["replicates"])]
        if scores := rows.get((view, "shuffled_scores")):
            draws = count(scores["replicates"], "draw")
            if scores["p"] * (scores["replicates"] + 1) < 1.5:  # p is a whole multiple of 1/(B + 1), but rounded.
                draws = f"the least possible with {draws}"
            detail.append(f"Shuffled scores give {number(scores['rho'])} ({p_is(scores['p'])}, {draws}).")
        if noise := rows.get((view, "noise")):
            detail.append(f"Adding noise the size of ATLAS's rounding gives {number(noise['rho'])}.")
        yield Claim(subject, verdict, finding, joined(*detail))


def figures(run: TransferRun) -> Figures:
    controls, lolo = run.found["controls"], run.found["lolo"]
    if controls.tables["summary"].empty:
        return
    draws, summary = controls.tables["draws"], controls.tables["summary"]
    figure = canvas(1.3 + 0.55 * len(summary) / len(VIEWS))
    axes = figure.subplots(1, len(VIEWS), sharey=True, sharex=True)
    baseline = lolo.tables["accuracy"].query("model == 'no_features'").set_index("view")["rho"]
    for ax, (view, title) in zip(axes, VIEWS.items(), strict=True):
        rows = summary[summary["view"] == view].to_dict("records")
        for y, control in enumerate(rows):
            keys = ["control", "features", "view"]
            rho = draws.loc[(draws[keys] == [control[key] for key in keys]).all(axis=1), "rho"]
            ax.scatter(rho, y + 0.8 * jitter(len(rho)), s=7, color=BLUE, alpha=0.5, label=None if y else "a draw")
            ax.vlines(control["observed_rho"], y - 0.3, y + 0.3, color=ORANGE, label=None if y else "the real inputs")
            if not np.isnan(control["p"]):
                ax.text(0.02, y - 0.3, p_is(control["p"]), transform=ax.get_yaxis_transform(), fontsize=8)
        ax.axvline(baseline[view], **BASELINE_LINE)
        labels = [f"{words(row['control'])}\n{words(row['features'])} ({row['replicates']})" for row in rows]
        ax.set_yticks(range(len(rows)), labels)
        ax.set_title(f"{title}: ρ")
        ax.set_ylim(len(rows) - 0.5, -0.6)
    legend(figure, axes[0].get_legend_handles_labels()[0])
    note = (
        "A shuffled profile still identifies its language, so only a lead over those draws says anything about "
        "typology. With B draws (in brackets), p is at least 1/(B + 1). The nulls are not tuned again."
    )
    wals = "" if "shuffled_wals" in controls.skips else "Each draw of shuffled WALS is the best of a sweep."
    yield "controls", Drawing(figure, TITLE, run.note(note, wals, run.tuning_note, run.baseline_note))


TOPICS = [Topic("nulls", QUESTION, PAPER, answer, figures, place=40)]
