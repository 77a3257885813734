"""`glotlab.choose`, and the steps that the command shares with it."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from glotlab.api.arguments import Rows, Table, Texts, is_count, table_layout
from glotlab.api.notes import with_notes
from glotlab.api.question import Question, adviser_for, split_languages
from glotlab.errors import InputError
from glotlab.transfer.ranker.choice import Choice, choose_sources
from glotlab.transfer.ranker.guidance import other_tasks


def choose(
    targets: str | Iterable[str],
    count: int,
    *,
    task: str | None = None,
    pilots: Table = None,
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
    """The `count` sources that give several targets the best mean score, when each uses the best of them.

    The other arguments are as in `rank`. The columns are code, name and serves, which lists the codes of the targets
    that use the source. `attrs["targets"]` has each target's source and score, and how much it loses against the best
    of all candidates. Notes are also warnings. Bad input raises `InputError`.

    >>> choose(["fo", "da", "ne", "hi"], 2)["serves"].tolist()  # doctest: +SKIP
    [['fo', 'da'], ['ne', 'hi']]
    """
    if not (targets := split_languages("targets", targets)):
        raise InputError("targets is empty. Name some languages")
    if not is_count(count):
        raise InputError(f"count is {count!r}, but must be a whole number of at least 1")
    layout = table_layout(
        source_column, target_column, score_column, rows, pair_features, lower_is_better, higher_is_better
    )
    question = Question(task, matrix, layout, pilots, split_languages("only", only), split_languages("add", add))
    choice, summary = choice_for(targets, count, question)
    choice.sources.attrs = dict(summary.items())
    return with_notes(choice.sources, choice.notes, routine_warns=True)


def choice_for(targets: Sequence[str], count: int, question: Question) -> tuple[Choice, dict[str, Any]]:
    """The choice, and all of the command's JSON but the sources and the notes."""
    with threadpool_limits(1):
        adviser = adviser_for(question, targets)
        advice = [adviser.advise(target, scores_only=True) for target in adviser.targets]
    choice = choose_sources(advice, count, question.layout.lower_is_better)
    return choice, choice.summary() | adviser.reference.summary() | {"guidance": other_tasks(adviser.reference)}
