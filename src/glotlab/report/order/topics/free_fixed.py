"""Languages with free word order against those with fixed order."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from glotlab.findings import Findings
from glotlab.report.order.looks import MANY, scatter_languages
from glotlab.report.order.run import OrderRun, Row, free_above_fixed, learner_of
from glotlab.report.style import Drawing, canvas, row
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, by_test, checked, power_caveat, skipped
from glotlab.report.wording import LEVEL, in_sentence, joined, listed, names, number, p_is

QUESTION = "Do free-order and fixed-order languages differ in what disorder costs?"
PAPER_P = "p = 0.55"
CONFOUNDS = {"fertility": "fertility", "words_per_sentence": "sentence length"}
MOST_NAMED = 5


def answer(run: OrderRun) -> Answer:
    claims, tables = [claim(run, name) for name in run.learners], []
    if len(rows := run.stacked("free_fixed")):
        rows = rows.replace({"measure": {"delta_irregular": "ΔS at θ = 0", **CONFOUNDS}})
        frame = pick(rows, learner="Learner", measure="Measure", free_median="Free", fixed_median="Fixed", p="p")
        tables.append(Table("free_fixed", "Free against fixed order", frame, "Medians over the languages."))
    return Answer(claims, run.test_note("Mann-Whitney's test"), tables)


def claim(run: OrderRun, name: str) -> Claim:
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


def comparison(run: OrderRun) -> Iterator[Row]:
    def cell(found: Findings) -> str:
        return p_is(found.metrics["free_fixed_p"]) + run.sidedness(found.metrics["free_fixed_p"])

    yield Row("Free against fixed order, on ΔS at θ = 0", PAPER_P, run.cells("free_fixed_p", cell), place=30)


def figures(run: OrderRun) -> Figures:
    if not (learners := list(run.having("free_fixed").values())):
        return
    figure = canvas(3.4 if len(run.looks) <= MANY else 5, min(10, 4.8 * len(learners)))
    for ax, found in zip(row(figure, len(learners)), learners, strict=True):
        scatter_languages(ax, found.tables["languages"], "fertility", "delta_irregular", run.looks)
        ax.set(xlabel="fertility (tokens per word)", ylabel="ΔS at θ = 0", title=learner_of(found.tables["curves"]))
    diluted = "ΔS is a mean over tokens, so words of many tokens dilute it."
    note = run.note_on(learners, diluted, run.marker_note)
    yield "free_fixed", Drawing(figure, "What disorder costs, against fertility", note)


TOPICS = [Topic("free-fixed", QUESTION, f"No difference was shown ({PAPER_P}).", answer, figures, place=30)]
