"""What `rank` and `choose` are told besides their targets, and the adviser that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from glotlab.api.arguments import MATRIX, Table, Texts, check_matrix, listed_texts, readable
from glotlab.errors import InputError
from glotlab.languages.names import lookup
from glotlab.transfer.ranker.advice import Adviser
from glotlab.transfer.ranker.guidance import PILOTS, TASK
from glotlab.transfer.ranker.reference import Reference, atlas_reference, own_reference, task_reference
from glotlab.transfer.ranker.tasks import PRETRAINING, TASK_NAMES, TASKS
from glotlab.transfer.tables.layout import TableLayout
from glotlab.transfer.tables.reading import read_pilots, read_scores


@dataclass(frozen=True)
class Question:
    task: str | None
    matrix: Table
    layout: TableLayout
    pilots: Table
    only: Sequence[str]
    add: Sequence[str]


def split_languages(name: str, texts: Texts) -> tuple[str, ...]:
    """The languages of the argument `name`. One text may list several, as "de,fr" does."""
    given = listed_texts(name, texts)
    if name == "only" and texts is not None and not given:
        raise InputError("only is empty. Name some languages, or give None for all")
    return tuple(part for text in given for part in _parts(text))


def _parts(text: str) -> list[str]:
    """A few names have a comma of their own. A text with nothing in it is kept, to be refused as unknown."""
    parts = list(filter(str.strip, text.split(",")))
    return parts if parts and (all(map(lookup, parts)) or not lookup(text)) else [text]


def adviser_for(question: Question, targets: Sequence[str]) -> Adviser:
    reference = _reference(question)
    pilots = None
    if question.pilots is not None:
        lower, higher = question.layout.lower_is_better, question.layout.higher_is_better
        pilots = read_pilots(readable(PILOTS, question.pilots), lower_is_better=lower, higher_is_better=higher)
    return Adviser(reference, targets, question.only, question.add, pilots)


def _reference(question: Question) -> Reference:
    check_matrix(question.matrix, question.layout)
    task = question.task.lower() if isinstance(question.task, str) else question.task
    if task is not None and not (isinstance(task, str) and task in TASK_NAMES):
        raise InputError(f"{TASK.name} is {question.task!r}, but must be one of {', '.join(TASK_NAMES)}")
    if question.matrix is not None:
        if task is not None:
            raise InputError(
                f"{TASK.name} and {MATRIX.name} each give the table to learn from. "
                f"Leave one out, or add your own scores to the task's with {PILOTS}"
            )
        table = read_scores(readable(MATRIX, question.matrix), question.layout)
        return own_reference(table, None if isinstance(question.matrix, pd.DataFrame) else str(question.matrix))
    if task in (None, PRETRAINING):
        return atlas_reference()
    from glotlab.pipeline.fetch.published import fetch_scores  # only a task needs the code for downloads

    return task_reference(task, fetch_scores(TASKS[task]))
