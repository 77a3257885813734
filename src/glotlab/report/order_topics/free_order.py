"""Languages with free word order against those with fixed order."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.ticker import NullLocator

from glotlab.findings import Findings
from glotlab.languages.typology import FEATURES
from glotlab.learners.registry import LEARNERS
from glotlab.order.analysis import free_fixed_p
from glotlab.report.order_plots import MANY, legend_keys, name_lines, rows_height, scatter_languages
from glotlab.report.order_run import NOT_IN_PAPER, OrderRun, Row, free_above_fixed, learner_of
from glotlab.report.style import Drawing, canvas, jitter, legend, panels, row
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, by_test, checked, power_caveat, skipped
from glotlab.report.wording import (
    LEVEL,
    count,
    in_sentence,
    isolated,
    joined,
    listed,
    names,
    number,
    p_is,
    probability,
    span,
)

FREE_FIXED_QUESTION = "Do free-order and fixed-order languages differ in what disorder costs?"
PAPER_P = "p = 0.55"
CONFOUNDS = {"fertility": "fertility", "words_per_sentence": "sentence length"}
MOST_NAMED = 5


def free_fixed_answer(run: OrderRun) -> Answer:
    claims, tables = [free_fixed_claim(run, name) for name in run.learners], []
    if len(rows := run.stacked("free_fixed")):
        rows = rows.replace({"measure": {"delta_irregular": "ΔS at θ = 0", **CONFOUNDS}})
        frame = pick(rows, learner="Learner", measure="Measure", free_median="Free", fixed_median="Fixed", p="p")
        tables.append(Table("free_fixed", "Free against fixed order", frame, "Medians over the languages."))
    return Answer(claims, run.test_note("Mann-Whitney's test"), tables)


def free_fixed_claim(run: OrderRun, name: str) -> Claim:
    found = run.learners[name]
    learner, languages = learner_of(found.tables["curves"]), found.tables["languages"]
    if "free_fixed" in found.skips:
        return skipped(learner, found.skips["free_fixed"].reason)
    tests = found.tables["free_fixed"].set_index("measure").to_dict("index")
    test, direction = tests["delta_irregular"], free_above_fixed(languages, "delta_irregular")
    verdict, says = by_test(test["p"], abs(direction)), "A difference is neither shown nor ruled out"
    if verdict == Verdict.YES:
        says = f"A random order costs the free-order languages {'more' if direction > 0 else 'less'}"
    medians = f"{number(test['free_median'], 3)} for free and {number(test['fixed_median'], 3)} for fixed order"
    finding = f"{says}: median ΔS is {medians} ({p_is(test['p'])})."
    free, fixed = test["free_languages"], test["fixed_languages"]
    plain = (
        f"{says}. For the {in_sentence(learner)}, ΔS is typically {number(test['free_median'])} in the {free} "
        f"languages with free order and "
        f"{number(test['fixed_median'])} in the {fixed} with fixed order."
    )
    if verdict == Verdict.YES:
        also = [word for measure, word in CONFOUNDS.items() if tests[measure]["p"] < LEVEL]
        also += ["family"] if _families_are_unmixed(languages) else []
        doubt = f"The groups also differ in {listed(also)}, so word order need not be the cause." if also else ""
        finding, plain = joined(finding, doubt), joined(plain, doubt.replace("fertility", "tokens per word"))
        if control := _given_fertility(run, name):
            holds = by_test(control["partial_p"], control["partial_r"] * direction)
            verdict, outcome = checked(verdict, holds), "remains" if holds == Verdict.YES else "is no longer shown"
            finding += f" With fertility held constant, the difference {outcome} ({p_is(control['partial_p'])})."
            plain += f" With tokens per word held constant, the difference {outcome}."
    others = listed(f"{p_is(tests[measure]['p'])} on {word}" for measure, word in CONFOUNDS.items())
    unlabelled = languages.loc[languages["word_order"].isna(), "language"]
    left_out = names(unlabelled) if 0 < len(unlabelled) <= MOST_NAMED else f"{len(unlabelled)} languages"
    detail = joined(
        f"The test has {free} free-order and {fixed} fixed-order languages. It gives {others}.",
        f"It leaves out {left_out}, for want of a label." if len(unlabelled) else "",
    )
    caveat = power_caveat(run.sides / math.comb(free + fixed, free), f"{free} languages against {fixed}")
    too_few = "So few languages have a label that no test could show a difference." if caveat else ""
    return Claim(learner, verdict, finding, joined(detail, caveat), joined(plain, too_few))


def _families_are_unmixed(languages: pd.DataFrame) -> bool:
    """Whether the label goes with the family: some languages are related, and no family has both kinds of order."""
    kinds = languages.dropna(subset="word_order").groupby("family")["word_order"]
    return bool((kinds.size() > 1).any() and (kinds.nunique() == 1).all())


def _given_fertility(run: OrderRun, learner: str) -> dict[Any, Any] | None:
    """The partial correlation of the label with ΔS, if the covariates' experiment has it."""
    if (table := run.found["covariates"].tables.get("correlations")) is None:
        return None
    rows = table[(table["learner"] == learner) & (table["covariate"] == "free_order")].dropna(subset="partial_p")
    return next(iter(rows.to_dict("records")), None)


def free_fixed_comparison(run: OrderRun) -> Iterator[Row]:
    def cell(found: Findings) -> str:
        return p_is(found.metrics["free_fixed_p"]) + run.sidedness(found.metrics["free_fixed_p"])

    yield Row("Free against fixed order, on ΔS at θ = 0", PAPER_P, run.cells("free_fixed_p", cell), place=30)


def free_fixed_figures(run: OrderRun) -> Figures:
    if not (learners := list(run.having("free_fixed").values())):
        return
    figure = canvas(3.4 if len(run.looks) <= MANY else 5, min(10, 4.8 * len(learners)))
    for ax, found in zip(row(figure, len(learners)), learners, strict=True):
        scatter_languages(ax, found.tables["languages"], "fertility", "delta_irregular", run.looks)
        ax.set(xlabel="fertility (tokens per word)", ylabel="ΔS at θ = 0", title=learner_of(found.tables["curves"]))
    diluted = "ΔS is a mean over tokens, so words of many tokens dilute it."
    note = run.note_on(learners, diluted, run.marker_note)
    yield "free_fixed", Drawing(figure, "What disorder costs, against fertility", note)


FREE_FIXED_TOPICS = [
    Topic(
        "free-fixed",
        FREE_FIXED_QUESTION,
        f"No difference was shown ({PAPER_P}).",
        free_fixed_answer,
        free_fixed_figures,
        place=30,
    )
]


SWEEP_QUESTION = "With a large vocabulary, does surprisal differ between free and fixed order?"
PAPER_SIZE = "above a vocabulary size of 8,000"
CAVEAT = (
    "Nothing corrects for the number of sizes. Surprisal per token depends on the tokenizer, "
    "so the groups may separate by their fertility."
)
SWEEP_MEASURES = {"surprisal_original": "S(original)", "delta_irregular": "ΔS at θ = 0"}


def sweep_answer(run: OrderRun) -> Answer:
    found, tables = run.found["sweep"], []
    if "sweep" in found.skips:
        return Answer([skipped("", found.skips["sweep"].reason)], "")
    if "tests" in found.tables:
        rows = found.tables["tests"].replace({"measure": SWEEP_MEASURES})
        frame = pick(rows, measure="Measure", vocab_asked="Entries", free_median="Free", fixed_median="Fixed", p="p")
        note = "Medians over the languages. A small corpus may not reach the vocabulary size asked for."
        title = "Free against fixed order, by vocabulary size"
        tables.append(Table("sweep", title, frame, note, headers={"Entries": "Vocabulary size"}))
    uncertainty = joined(run.test_note("Mann-Whitney's test"), CAVEAT)
    return Answer([sweep_claim(found, run.alternative)], uncertainty, tables, run.scale(found.tables["languages"]))


def sweep_claim(found: Findings, alternative: str) -> Claim:
    table = found.tables["languages"]
    if "sweep_tests" in found.skips:
        return Claim(learner_of(table), Verdict.UNTESTED, f"No test was run: {found.skips['sweep_tests'].reason}.")
    if "separation" in found.skips:
        return Claim(learner_of(table), Verdict.OPEN, f"This run cannot tell: {found.skips['separation'].reason}.")
    reached = {asked: span(rows["vocab_size"]) for asked, rows in table.groupby("vocab_asked")}
    largest, tests = table["vocab_asked"].max(), found.tables["tests"]

    def significant_sizes(measure: str) -> str:
        significant = (tests["measure"] == measure) & (tests["p"] < LEVEL)
        sizes = [reached[size] for size in tests.loc[significant, "vocab_asked"]]
        if len(sizes) in (0, len(reached)):
            return f"{SWEEP_MEASURES[measure]} has p < {LEVEL} at {'every' if sizes else 'no'} size tried."
        return f"{SWEEP_MEASURES[measure]} has p < {LEVEL} at {len(sizes)} of the {len(reached)} sizes: {'; '.join(sizes)}."

    verdict, finding = (
        Verdict.OPEN,
        f"A separation is neither shown nor ruled out at a vocabulary size of {reached[largest]}",
    )
    per_character = ""
    if not math.isnan(start := found.metrics["original_separates_from"]):
        sizes = f"at the largest vocabulary size, {reached[largest]}, where"
        if start < largest:
            sizes = f"at every vocabulary size from {reached[start]} on. At the largest,"
        rows = table[table["vocab_asked"] == largest]
        lead = free_above_fixed(rows, "surprisal_original")
        finding = f"S(original) separates the groups {sizes} it is {'higher' if lead > 0 else 'lower'} for free order"
        # A token holds more text in some languages than in others, so the same test is made on bits per character.
        free, fixed = (list(rows.loc[rows["word_order"] == order, "language"]) for order in ("free", "fixed"))
        bits_p = free_fixed_p(rows.set_index("language")["bits_per_character"], free, fixed, alternative)
        holds = by_test(bits_p, lead * free_above_fixed(rows, "bits_per_character"))
        outcome = {Verdict.YES: "remains", Verdict.OPPOSITE: "is reversed"}.get(holds, "is not shown")
        verdict = checked(Verdict.YES, holds)
        per_character = f"In bits per character, the difference {outcome} ({p_is(bits_p)})."
    p = tests.query("measure == 'surprisal_original'")["p"].iloc[-1]
    finding = joined(f"{finding} ({p_is(p)}).", per_character)
    return Claim(learner_of(table), verdict, finding, joined(*map(significant_sizes, SWEEP_MEASURES)))


def sweep_comparison(run: OrderRun) -> Iterator[Row]:
    found, cells = run.found["sweep"], {}
    if "tests" in found.tables and "separation" not in found.skips:
        size, table = found.metrics["original_separates_from"], found.tables["languages"]
        word, size = ("not shown at", table["vocab_asked"].max()) if math.isnan(size) else ("from", size)
        cells[table["learner"].iloc[0]] = (
            f"{word} a vocabulary size of {span(table.loc[table['vocab_asked'] == size, 'vocab_size'])}"
        )
    yield Row("S(original) separates free from fixed order", PAPER_SIZE, cells, place=80)


def sweep_figures(run: OrderRun) -> Figures:
    if not (tables := run.found["sweep"].tables):
        return
    table, figure = tables["languages"], canvas(max(4.2, rows_height(run.looks)))
    sizes, xlabel, note = sorted(set(table["vocab_asked"])), "vocabulary size reached", ""
    if (tests := tables.get("tests")) is not None:
        xlabel += ", and p"
        note = "p tests free against fixed order at the size asked for, with no correction for the number of sizes."
    for ax, (measure, title) in zip(row(figure, 2), SWEEP_MEASURES.items(), strict=True):
        for language, rows in table.groupby("language"):
            ax.plot(rows["vocab_size"], rows[measure], linewidth=1, markersize=4, **run.looks[str(language)].point)
        name_lines(ax, table, "vocab_size", measure, run.looks)
        ax.set(xscale="log", xlabel=xlabel, ylabel="nats per token", title=title)
        labels = [f"{size:,}" for size in sizes]
        if tests is not None:
            ps = tests.loc[tests["measure"] == measure, "p"]
            labels = [f"{label}\n{probability(p)}" for label, p in zip(labels, ps, strict=True)]
        ax.set_xticks(sizes, labels)
        ax.xaxis.set_minor_locator(NullLocator())
    if len(run.looks) <= MANY:
        legend(figure, legend_keys(run.looks))
    yield "sweep", Drawing(figure, "Surprisal by vocabulary size", run.note(table, note, run.marker_note))


SWEEP_TOPICS = [
    Topic("sweep", SWEEP_QUESTION, f"S(original) separates them {PAPER_SIZE}.", sweep_answer, sweep_figures, place=80)
]


COVARIATES_QUESTION = "Does ΔS go with freedom of order, or another covariate, once fertility is held constant?"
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
COVARIATES_UNCERTAINTY = (
    "Pearson's r of ΔS at θ = 0 with each covariate, and the partial r given fertility, which dilutes ΔS by itself. "
    "The tests are two-sided. A yes needs p below 0.05 divided by the number of covariates. Related languages count "
    "as independent, which makes p too small if they are not. Entropies depend on a treebank's size and genre."
)


def covariates_answer(run: OrderRun) -> Answer:
    found = run.found["covariates"]
    if "covariates" in found.skips:
        return Answer([skipped("", found.skips["covariates"].reason)], "")
    table = found.tables["correlations"]
    claims = [covariates_claim(name, own) for name in run.learners if len(own := table[table["learner"] == name])]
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
    uncertainty = joined(COVARIATES_UNCERTAINTY, GRAMBANK * bool(table["covariate"].isin(FEATURES).any()))
    return Answer(claims, uncertainty, [Table("covariates", "ΔS against each covariate", frame, note)])


def covariates_claim(learner: str, rows: pd.DataFrame) -> Claim:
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


def covariates_figures(run: OrderRun) -> Figures:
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


COVARIATES_TOPICS = [
    Topic("covariates", COVARIATES_QUESTION, NOT_IN_PAPER, covariates_answer, covariates_figures, place=94)
]


def comparison(run: OrderRun) -> Iterator[Row]:
    yield from free_fixed_comparison(run)
    yield from sweep_comparison(run)


TOPICS = [*FREE_FIXED_TOPICS, *SWEEP_TOPICS, *COVARIATES_TOPICS]
