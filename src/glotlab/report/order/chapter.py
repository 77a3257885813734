"""Put the word-order topics together, as a chapter and as one table beside the paper's findings."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from glotlab.plugins import entries
from glotlab.report.opening import shortfall, without_verdicts
from glotlab.report.order import topics
from glotlab.report.order.example import Example
from glotlab.report.order.run import OrderRun, Row, learner_of
from glotlab.report.page import Chapter
from glotlab.report.tables import Table
from glotlab.report.topic import Answer, topics_in
from glotlab.report.wording import count, isolated, joined, names, number, span

TOPICS = topics_in(topics)
PAPER_SENTENCES = 650_000
PAPER_SCALE = f"{PAPER_SENTENCES:,} sentences, BPE vocabulary of 16,000, transformer of 50.5M parameters"
FIRST_TOPICS = (
    "disorder",
    "competence",
    "ladder",
    "free-fixed",
    "asymmetry",
    "families",
    "prediction",
    "impossible",
    "subwords",
)
MIN_TRAIN, MIN_TEST = 500, 100  # A run whose median language has fewer sentences gets no verdicts.


def order_chapter(run: OrderRun, example: Example, own_text: Sequence[str] = ()) -> Chapter:
    """`own_text` has the codes of the languages whose text is not from Europarl."""
    described, run = _scale(run, own_text), run.named()
    train, test = run.splits["train"], run.splits["test"]
    sizes = {"training sentences": (train.median(), MIN_TRAIN), "test sentences": (test.median(), MIN_TEST)}
    too_small = shortfall(sizes)
    answers = [(topic, topic.answer(run)) for topic in TOPICS]
    sections = [(topic, _in_context(without_verdicts(own) if too_small else own, run)) for topic, own in answers]
    titles = {name: learner_of(found.tables["curves"]) for name, found in run.learners.items()}
    frame = beside_the_paper(run).rename(columns={"finding": "Finding", "paper": "Paper", **titles})
    note = "A cell is empty where there is no figure to compare."
    comparison = Table("order_paper", "Word order: this run beside the paper", frame, note)
    return Chapter(
        "figures",
        "Word order",
        "order.html",
        described,
        sections,
        comparison,
        replace(example, language=run.names.get(example.language, example.language)),
        first_figure=f"{next(iter(run.learners))}_curves",
        first_topics=FIRST_TOPICS,
        too_small=too_small,
        texts=_translations(run),
    )


def beside_the_paper(run: OrderRun) -> pd.DataFrame:
    """A column for the paper and for each learner. A cell is empty where this run did not ask."""
    scales = {name: run.scale(found.tables["curves"]) for name, found in run.learners.items()}
    rows = [row for comparison in entries(topics, "comparison").values() for row in comparison(run)]
    rows = [Row("Scale", PAPER_SCALE, scales), *sorted(rows, key=lambda row: row.place)]
    return pd.DataFrame({"finding": row.finding, "paper": row.paper, **row.cells} for row in rows)


def plot_tables(run: OrderRun) -> dict[str, pd.DataFrame]:
    """The headline learner's points for `dvc plots show`. If PLS was skipped, its table has only the header."""
    curves, pls = run.headline.tables["curves"], run.headline.tables.get("pls_predictions", pd.DataFrame())
    return {
        "curves": curves.dropna(subset="theta")[["language", "theta", "delta"]],
        "pls": pls.reindex(columns=["language", "theta", "observed", "held_out"]),
    }


def _in_context(answer: Answer, run: OrderRun) -> Answer:
    """Add what every topic needs: the run's scale, and the languages' codes."""
    tables = [replace(table, names=run.names) for table in answer.tables]
    scale = answer.scale or run.scales(list(run.learners.values()))
    return replace(answer, tables=tables, scale=f"{scale}.")


def _translations(run: OrderRun) -> list[str]:
    """A credit for each translation that the study downloaded."""
    if "texts" not in run.found:
        return []
    rows = run.found["texts"].tables["languages"].dropna(subset="translation")
    return [
        f"{isolated(language)}: {translation}, from eBible.org ({'see its terms there' if pd.isna(terms) else terms})."
        for language, translation, terms in rows[["language", "translation", "terms"]].to_numpy()
    ]


def _scale(run: OrderRun, own_text: Sequence[str]) -> str:
    """What a reader must know before comparing any answer with the paper's."""
    train, test = run.splits["train"], run.splits["test"]
    shown = {code: run.names.get(code, code) for code in train.index}
    both = [
        name if code == name or f"({code})" in name else f"{isolated(name)} ({code})" for code, name in shown.items()
    ]
    sentences = [
        f"This run has {count(len(train), 'language')}, each with {span(train)} training and {span(test)} test "
        f"sentences: {names(both)}. The paper has ten ({PAPER_SCALE})."
    ]
    if own_text:
        which = "" if len(own_text) == len(train) else f" for {names(shown[code] for code in own_text)}"
        sentences.append(f"The paper's text is from Europarl, and this run brings its own{which}.")
    else:
        sentences.append("Both take their text from Europarl.")
    if (share := train.median() / PAPER_SENTENCES) < 0.5:
        sentences.append(f"This run has {number(100 * share)}% of the paper's training sentences.")
        sentences.append("At this size, agreeing with it confirms little and differing from it refutes little.")
    if train.max() > 1.1 * train.min():
        sentences.append("The training splits differ in size, which may explain what differs between the languages.")
    return joined(*sentences)
