"""The sweep over vocabulary sizes, and the sizes at which surprisal tells free from fixed order."""

import math
from collections.abc import Iterator

from matplotlib.ticker import NullLocator

from glotlab.findings import Findings
from glotlab.report.order.looks import legend_keys
from glotlab.report.order.run import OrderRun, Row, free_above_fixed, learner_of
from glotlab.report.style import Drawing, canvas, legend, row
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, skipped
from glotlab.report.wording import LEVEL, joined, p_is, probability, span

QUESTION = "With a large vocabulary, does surprisal tell free order from fixed?"
PAPER_SIZE = "above 8,000 entries"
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
        note = "Medians over the languages. A small corpus may not fill the entries asked for."
        tables.append(Table("sweep", "Free against fixed order, by vocabulary size", frame, note))
    uncertainty = joined(run.test_note("Mann-Whitney's test"), CAVEAT)
    return Answer([claim(found)], uncertainty, tables, run.scale(found.tables["languages"]))


def claim(found: Findings) -> Claim:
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

    verdict, finding = Verdict.OPEN, f"A separation is neither shown nor ruled out at {reached[largest]} entries"
    if not math.isnan(start := found.metrics["original_separates_from"]):
        sizes = f"at the largest size, {reached[largest]} entries, where"
        if start < largest:
            sizes = f"at every size from {reached[start]} entries on. At the largest,"
        is_higher = free_above_fixed(table.query("vocab_asked == @largest"), "surprisal_original") > 0
        verdict = Verdict.YES
        finding = f"S(original) separates the groups {sizes} it is {'higher' if is_higher else 'lower'} for free order"
    p = tests.query("measure == 'surprisal_original'")["p"].iloc[-1]
    return Claim(learner_of(table), verdict, f"{finding} ({p_is(p)}).", joined(*map(significant_sizes, MEASURES)))


def comparison(run: OrderRun) -> Iterator[Row]:
    found, cells = run.found["sweep"], {}
    if "tests" in found.tables and "separation" not in found.skips:
        size, table = found.metrics["original_separates_from"], found.tables["languages"]
        word, size = ("not shown at", table["vocab_asked"].max()) if math.isnan(size) else ("from", size)
        cells[table["learner"].iloc[0]] = (
            f"{word} {span(table.loc[table['vocab_asked'] == size, 'vocab_size'])} entries"
        )
    yield Row("S(original) separates free from fixed order", PAPER_SIZE, cells, place=80)


def figures(run: OrderRun) -> Figures:
    if not (tables := run.found["sweep"].tables):
        return
    table, figure = tables["languages"], canvas(4.2)
    sizes, xlabel, note = sorted(set(table["vocab_asked"])), "entries reached", ""
    if (tests := tables.get("tests")) is not None:
        xlabel += ", and p"
        note = "p tests free against fixed order at the size asked for, with no correction for the number of sizes."
    for ax, (measure, title) in zip(row(figure, 2), MEASURES.items(), strict=True):
        for language, rows in table.groupby("language"):
            ax.plot(rows["vocab_size"], rows[measure], linewidth=1, markersize=4, **run.looks[str(language)].point)
        ax.set(xscale="log", xlabel=xlabel, ylabel="nats per token", title=title)
        labels = [f"{size:,}" for size in sizes]
        if tests is not None:
            ps = tests.loc[tests["measure"] == measure, "p"]
            labels = [f"{label}\n{probability(p)}" for label, p in zip(labels, ps, strict=True)]
        ax.set_xticks(sizes, labels)
        ax.xaxis.set_minor_locator(NullLocator())
    legend(figure, legend_keys(run.looks))
    yield "sweep", Drawing(figure, "Surprisal by vocabulary size", run.note(table, note, run.marker_note))


TOPICS = [Topic("sweep", QUESTION, f"S(original) separates them {PAPER_SIZE}.", answer, figures, place=80)]
