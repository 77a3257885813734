"""The sweep over vocabulary sizes, and the sizes at which surprisal separates free from fixed order."""

import math
from collections.abc import Iterator

from matplotlib.ticker import NullLocator

from glotlab.findings import Findings
from glotlab.order.statistics import free_fixed_p
from glotlab.report.order.looks import MANY, legend_keys, name_lines, rows_height
from glotlab.report.order.run import OrderRun, Row, free_above_fixed, learner_of
from glotlab.report.style import Drawing, canvas, legend, row
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, by_test, checked, skipped
from glotlab.report.wording import LEVEL, joined, p_is, probability, span

QUESTION = "With a large vocabulary, does surprisal differ between free and fixed order?"
PAPER_SIZE = "above a vocabulary size of 8,000"
CAVEAT = (
    "Nothing corrects for the number of sizes. Surprisal per token depends on the tokenizer, "
    "so the groups may separate by their fertility."
)
MEASURES = {"surprisal_original": "S(original)", "delta_irregular": "ΔS at θ = 0"}


def answer(run: OrderRun) -> Answer:
    found, tables = run.found["sweep"], []
    if "sweep" in found.skips:
        return Answer([skipped("", found.skips["sweep"].reason)], "")
    if "tests" in found.tables:
        rows = found.tables["tests"].replace({"measure": MEASURES})
        frame = pick(rows, measure="Measure", vocab_asked="Entries", free_median="Free", fixed_median="Fixed", p="p")
        note = "Medians over the languages. A small corpus may not reach the vocabulary size asked for."
        title = "Free against fixed order, by vocabulary size"
        tables.append(Table("sweep", title, frame, note, headers={"Entries": "Vocabulary size"}))
    uncertainty = joined(run.test_note("Mann-Whitney's test"), CAVEAT)
    return Answer([claim(found, run.alternative)], uncertainty, tables, run.scale(found.tables["languages"]))


def claim(found: Findings, alternative: str) -> Claim:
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
            return f"{MEASURES[measure]} has p < {LEVEL} at {'every' if sizes else 'no'} size tried."
        return f"{MEASURES[measure]} has p < {LEVEL} at {len(sizes)} of the {len(reached)} sizes: {'; '.join(sizes)}."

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
    return Claim(learner_of(table), verdict, finding, joined(*map(significant_sizes, MEASURES)))


def comparison(run: OrderRun) -> Iterator[Row]:
    found, cells = run.found["sweep"], {}
    if "tests" in found.tables and "separation" not in found.skips:
        size, table = found.metrics["original_separates_from"], found.tables["languages"]
        word, size = ("not shown at", table["vocab_asked"].max()) if math.isnan(size) else ("from", size)
        cells[table["learner"].iloc[0]] = (
            f"{word} a vocabulary size of {span(table.loc[table['vocab_asked'] == size, 'vocab_size'])}"
        )
    yield Row("S(original) separates free from fixed order", PAPER_SIZE, cells, place=80)


def figures(run: OrderRun) -> Figures:
    if not (tables := run.found["sweep"].tables):
        return
    table, figure = tables["languages"], canvas(max(4.2, rows_height(run.looks)))
    sizes, xlabel, note = sorted(set(table["vocab_asked"])), "vocabulary size reached", ""
    if (tests := tables.get("tests")) is not None:
        xlabel += ", and p"
        note = "p tests free against fixed order at the size asked for, with no correction for the number of sizes."
    for ax, (measure, title) in zip(row(figure, 2), MEASURES.items(), strict=True):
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


TOPICS = [Topic("sweep", QUESTION, f"S(original) separates them {PAPER_SIZE}.", answer, figures, place=80)]
