"""Put the word-order topics together, as a chapter and as one table beside the paper's findings."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from glotlab.plugins import entries
from glotlab.report.order import topics
from glotlab.report.order.example import Example
from glotlab.report.order.run import OrderRun, Row, learner_of
from glotlab.report.page import Chapter
from glotlab.report.tables import Table
from glotlab.report.topic import topics_in
from glotlab.report.wording import count, joined, names, number, span

TOPICS = topics_in(topics)
PAPER_SENTENCES = 650_000
PAPER_SCALE = f"{PAPER_SENTENCES:,} sentences, 16,000 BPE entries, transformer of 50.5M parameters"


def order_chapter(run: OrderRun, example: Example, own_text: Sequence[str] = ()) -> Chapter:
    """`own_text` has the languages whose text is not from Europarl."""
    scale = run.scales(list(run.learners.values()))
    answers = [(topic, topic.answer(run)) for topic in TOPICS]
    sections = [(topic, replace(answer, scale=f"{answer.scale or scale}.")) for topic, answer in answers]
    titles = {name: learner_of(found.tables["curves"]) for name, found in run.learners.items()}
    frame = beside_the_paper(run).rename(columns={"finding": "Finding", "paper": "Paper", **titles})
    note = "An empty cell marks what this run did not ask."
    comparison = Table("order_paper", "Word order: this run beside the paper", frame, note)
    return Chapter("figures", "Word order", "order.html", _scale(run, own_text), sections, comparison, example)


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


def _scale(run: OrderRun, own_text: Sequence[str]) -> str:
    """What a reader must know before comparing any answer with the paper's."""
    train, test = run.splits["train"], run.splits["test"]
    sentences = [
        f"This run has {count(len(train), 'language')} ({names(train.index)}), each with {span(train)} training and "
        f"{span(test)} test sentences. The paper has ten ({PAPER_SCALE})."
    ]
    if own_text:
        sentences.append(f"Its text is from Europarl, and this run brings its own for {names(own_text)}.")
    else:
        sentences.append("Both take their text from Europarl.")
    if (share := train.median() / PAPER_SENTENCES) < 0.5:
        sentences.append(f"This run has {number(100 * share)}% of the paper's training sentences.")
        sentences.append("At this size, agreeing with it confirms little and differing from it refutes little.")
    if train.max() > 1.1 * train.min():
        sentences.append("The training splits differ in size, which may explain what differs between the languages.")
    return joined(*sentences)
