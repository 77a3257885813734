"""`glotlab.rank`, and the steps that the command shares with it."""

from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from glotlab.api.arguments import Rows, Table, Texts, is_count, table_layout
from glotlab.api.notes import with_notes
from glotlab.api.question import Question, adviser_for, split_languages
from glotlab.errors import InputError
from glotlab.transfer.ranker.advice import Advice
from glotlab.transfer.ranker.guidance import guidance


def rank(
    target: str,
    *,
    task: str | None = None,
    pilots: Table = None,
    top: int | None = 10,
    only: Texts = None,
    add: Texts = None,
    matrix: Table = None,
    source_column: str | None = None,
    target_column: str | None = None,
    score_column: str | None = None,
    rows: Rows = None,
    pair_features: Texts = None,
    lower_is_better: bool = False,
    higher_is_better: bool = False,
) -> pd.DataFrame:
    """The best source languages for a target, best first. `top=None` gives all of them.

    A language is a name, an ISO 639 code, a Glottocode or a tag such as `swh_Latn`. `task` is pretraining (the
    default), ner, pos, parsing, translation or nli. In its place, `matrix` is your own table of scores, which the
    arguments after it describe. `pilots` has your own runs for this target, in the columns source, target and score.
    A table is a DataFrame, or the path of a CSV, TSV or xlsx file. The candidates are the table's sources, or `only`
    these, and `add`.

    The columns are code, name, score, low, high, basis (measured, adjusted, estimated or predicted), group (sources
    that are not significantly worse than the group's first), reasons and origin. `attrs["published"]` has each
    published table's score, by the source's code. `attrs` also has the rest of the command's JSON, such as
    `shortlist`, `relatives` and `guidance`. Notes are also warnings. Bad input raises `InputError`.

    >>> rank("Nepali", top=3, add="hi")["code"].tolist()  # doctest: +SKIP
    ['hi', 'mr', 'gu']
    """
    if not isinstance(target, str):
        raise InputError(f"target is {target!r}, but must be one language, as text")
    if top is not None and not is_count(top):
        raise InputError(f"top is {top!r}, but must be a whole number of at least 1, or None for all")
    layout = table_layout(
        source_column, target_column, score_column, rows, pair_features, lower_is_better, higher_is_better
    )
    question = Question(task, matrix, layout, pilots, split_languages("only", only), split_languages("add", add))
    advice, summary = ranking_for(target, question)
    sources = advice.sources.iloc[:top].copy()
    published = sources.pop("published")  # a column of dictionaries could not be saved, or compared
    sources.attrs = dict(summary.items())
    sources.attrs["published"] = dict(zip(sources["code"], published, strict=True))
    return with_notes(sources, advice.notes, routine_warns=True)


def ranking_for(target: str, question: Question) -> tuple[Advice, dict[str, Any]]:
    """The advice, and all of the command's JSON but the sources and the notes."""
    with threadpool_limits(1):  # the matrices are so small that threads only get in each other's way
        adviser = adviser_for(question, [target])
        advice = adviser.advise(adviser.targets[0])
    return advice, advice.summary() | adviser.reference.summary() | {"guidance": guidance(advice, adviser.reference)}
