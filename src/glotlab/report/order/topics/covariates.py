"""Whether ΔS goes with freedom of word order as a number, or with the user's own covariates."""

import math

import pandas as pd

from glotlab.languages.typology import FEATURES
from glotlab.learners.registry import LEARNERS
from glotlab.report.order.looks import scatter_languages
from glotlab.report.order.run import NOT_IN_PAPER, OrderRun, learner_of
from glotlab.report.style import Drawing, jitter, panels
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, skipped
from glotlab.report.wording import LEVEL, count, in_sentence, isolated, joined, listed, number, p_is, probability

QUESTION = "Does ΔS go with freedom of order, or another covariate, once fertility is held constant?"
LABEL = "free_order"
NAMES = {
    LABEL: "the free-order label",
    "subject_object_entropy": "subject-object entropy",
    "head_direction_entropy": "head-direction entropy",
    "dependency_length": "dependency length",
} | {feature: f"{description} ({feature})" for feature, (description, _) in FEATURES.items()}
LISTED = 4  # With more covariates than this, a claim names only the one with the lowest p and any that pass.
GRAMBANK = (
    "Features named GB are from Grambank (Skirgård et al. 2023, CC BY 4.0): 1 is the order named, 0 the other, and "
    "0.5 both. A language that it lacks is left out of that feature. With two values, r compares the means of two "
    "groups, and its interval is approximate."
)
UNCERTAINTY = (
    "Pearson's r of ΔS at θ = 0 with each covariate, and the partial r given fertility, which dilutes ΔS by itself. "
    "The tests are two-sided. A yes needs p below 0.05 divided by the number of covariates. Related languages count "
    "as independent, which makes p too small if they are not. Entropies depend on a treebank's size and genre."
)


def answer(run: OrderRun) -> Answer:
    found = run.found["covariates"]
    if "covariates" in found.skips:
        return Answer([skipped("", found.skips["covariates"].reason)], "")
    table = found.tables["correlations"]
    claims = [_claim(name, own) for name in run.learners if len(own := table[table["learner"] == name])]
    shown = table.assign(
        learner=[LEARNERS[name].title for name in table["learner"]], covariate=table["covariate"].map(_name)
    )
    headers = {"learner": "Learner", "covariate": "Covariate", "languages": "Languages", "r": "r"}
    headers |= {"partial_r": "Partial r", "partial_low": "Low", "partial_high": "High", "partial_p": "p"}
    frame = pick(shown, **headers, adjusted_p="Adjusted p", families="Families", family_partial_r="Between families")
    uniform = found.skips.get("uniform_features")
    note = joined(
        "The 95% interval and p are those of the partial r. The adjusted p is multiplied by the number of covariates.",
        "The last column is the partial r between the families' means." * ("Between families" in frame),
        f"There is no test of {uniform.label}: {uniform.reason}." if uniform else "",
    )
    uncertainty = joined(UNCERTAINTY, GRAMBANK * bool(table["covariate"].isin(FEATURES).any()))
    return Answer(claims, uncertainty, [Table("covariates", "ΔS against each covariate", frame, note)])


def _claim(learner: str, rows: pd.DataFrame) -> Claim:
    def described(row: dict[str, float]) -> str:
        if math.isnan(row["partial_r"]):
            return f"undefined for {_name(row['covariate'])}"
        return f"{number(row['partial_r'])} for {_name(row['covariate'])} ({p_is(row['partial_p'])})"

    passes, shown = rows["partial_p"] < LEVEL / len(rows), rows
    if len(rows) > LISTED:
        shown = rows.sort_values("partial_p", kind="stable").head(max(1, passes.sum()))
    records: list[dict[str, float]] = shown.to_dict("records")  # type: ignore[assignment]
    finding = f"With fertility held constant, the correlation with ΔS is {listed(map(described, records))}."
    if len(rows) > LISTED:
        level = probability(LEVEL / len(rows))
        finding += f" No other of the {len(rows)} covariates has a lower p, and a yes needs p below {level}."
    between = [
        f"{number(row['family_partial_r'])} for {_name(row['covariate'])} ({p_is(row['family_partial_p'])})"
        for row in rows[passes].dropna(subset="family_partial_r").to_dict("records")
    ]
    if between:
        finding += f" Between the families' means it is {listed(between)}."
    plain = (
        f"{number(row['r'])} for {_name(row['covariate'])} in {count(row['languages'], 'language')}" for row in records
    )
    verdict = Verdict.YES if passes.any() else Verdict.OPEN
    return Claim(LEARNERS[learner].title, verdict, finding, f"Without that control it is {listed(plain)}.")


def figures(run: OrderRun) -> Figures:
    """The label alone needs no figure here, since the topic on free and fixed order has one."""
    if not (tables := run.found["covariates"].tables):
        return
    if not (names := [name for name in tables["correlations"]["covariate"].unique() if name != LABEL]):
        return
    for learner, found in run.learners.items():
        curves = found.tables["curves"]
        if (delta := curves.loc[curves["theta"] == 0].set_index("language")["delta"]).empty:
            continue
        figure, axes = panels([_name(name) for name in [*names, "fertility"]], "ΔS at θ = 0")
        figure.set_figheight(1.5 * figure.get_figheight())
        for ax, name in zip(axes, [*names, "fertility"], strict=True):
            languages = tables["languages"].set_index("language")[str(name)]
            points = pd.DataFrame({"x": languages, "y": delta}).dropna().reset_index(names="language")
            if name in FEATURES:  # Languages with one value and nearly one ΔS would hide each other.
                points = points.sort_values(["x", "y"], kind="stable")
                points["x"] += 0.7 * jitter(len(points))
                ax.set_xticks([0, 0.5, 1], ["no", "both" if 0.5 in languages.to_numpy() else "", "yes"])
            scatter_languages(ax, points, "x", "y", run.looks)
        title = f"ΔS against covariates: {in_sentence(learner_of(curves))}"
        spread = "Points with one value of a Grambank feature are spread sideways." * bool(FEATURES.keys() & names)
        yield f"{learner}_covariates", Drawing(figure, title, run.note(curves, run.marker_note, spread))


def _name(covariate: object) -> str:
    return NAMES.get(str(covariate), isolated(covariate))


TOPICS = [Topic("covariates", QUESTION, NOT_IN_PAPER, answer, figures, place=94)]
