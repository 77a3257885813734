"""`glotlab.rank`, and the steps that the command shares with it."""

import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import psutil
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from glotlab.api.arguments import (
    MATRIX,
    Rows,
    Table,
    Texts,
    check_matrix,
    is_count,
    listed_texts,
    readable,
    table_layout,
)
from glotlab.api.notes import with_notes
from glotlab.errors import InputError, naming
from glotlab.languages.names import FEWEST_ARTICLES, Language, lookup, resolve
from glotlab.pipeline.compute.progress import WithProgress
from glotlab.ranking.advice import PILOTS, TASK, Advice, Adviser, guidance, task_hint
from glotlab.ranking.baselines import chosen_models
from glotlab.ranking.choice import SourceChoice, choose_sources
from glotlab.ranking.cross_validation import ModelComparison, cross_validate
from glotlab.ranking.tasks import PRETRAINING, TASK_NAMES, TASKS
from glotlab.ranking.training_scores import TrainingScores
from glotlab.transfer.config import PAPERS_FOREST, ForestConfig
from glotlab.transfer.evidence.registry import describe_evidence
from glotlab.transfer.evidence.similarities import reference_languages, similarity_table
from glotlab.transfer.tables.atlas import Orientation, atlas_24, estimates_note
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


def _reference(question: Question) -> TrainingScores:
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
        return TrainingScores.from_table(
            table, None if isinstance(question.matrix, pd.DataFrame) else str(question.matrix)
        )
    if task in (None, PRETRAINING):
        return TrainingScores.from_atlas()
    from glotlab.pipeline.fetch.published import fetch_scores  # only a task needs the code for downloads

    return TrainingScores.from_task(task, fetch_scores(TASKS[task]))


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
    return advice, advice.summary() | adviser.training.summary() | {"guidance": guidance(advice, adviser.training)}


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


def choice_for(targets: Sequence[str], count: int, question: Question) -> tuple[SourceChoice, dict[str, Any]]:
    """The choice, and all of the command's JSON but the sources and the notes."""
    with threadpool_limits(1):
        adviser = adviser_for(question, targets)
        advice = [adviser.advise(target, scores_only=True) for target in adviser.targets]
    choice = choose_sources(advice, count, question.layout.lower_is_better)
    return choice, choice.summary() | adviser.training.summary() | {"guidance": task_hint(adviser.training)}


def compare(*languages: str | Iterable[str]) -> pd.DataFrame:
    """How alike two or more languages are. Call it as `compare("fi", "et", "hu")`, or with one list.

    A language is a name, an ISO 639 code, a Glottocode or a tag such as `srp_Latn`. A row is one measure of one pair.
    Its columns are first, second, measure, database, similarity (1 at most), closer_than (the share of the reference
    pairs that are less alike), median (of those pairs) and evidence, followed by the numbers in the evidence:
    known_for_both, agreeing, imputed and km. What is unknown is NaN. `attrs` has the rest of the command's JSON:
    languages, reference and notes. The notes are also warnings. Bad input raises `InputError`.
    """
    table = similarities_of([text for given in languages for text in listed_texts("languages", given)])
    return with_notes(table, table.attrs["notes"], routine_warns=True)


def similarities_of(texts: Sequence[str]) -> pd.DataFrame:
    """The table that `compare` returns, without its warnings."""
    languages, notes = _read_languages(texts)
    reference = reference_languages()
    table = similarity_table(languages, reference)
    table.attrs = {
        "languages": [{"code": one.code, "name": one.name, "evidence": describe_evidence(one)} for one in languages],
        "reference": f"the {len(reference)} natural languages with at least {FEWEST_ARTICLES:,} Wikipedia articles",
        "notes": notes,
    }
    return table


def _read_languages(texts: Sequence[str]) -> tuple[list[Language], list[str]]:
    """Each language once, and notes on how they were read. One that comes in two scripts gets codes such as sr-Latn."""
    first_text: dict[Language, str] = {}
    notes, repeats = [], []
    for text in texts:
        language, note = resolve(text)
        notes += [note] if note else []
        if language in first_text:
            repeats.append(f"{first_text[language]!r} and {text!r} are both {language}.")
        first_text.setdefault(language, text)
    if len(first_text) < 2:
        raise InputError(" ".join([*repeats, "Name at least two languages, or one in two scripts, as sr-Cyrl sr-Latn"]))
    scripts = Counter(language.code for language in first_text)
    languages = [
        replace(one, code=f"{one.code}-{one.script}") if scripts[one.code] > 1 and one.script else one
        for one in first_text
    ]
    return languages, list(dict.fromkeys([*notes, *repeats]))


def evaluate(
    matrix: Table = None,
    *,
    source_column: str | None = None,
    target_column: str | None = None,
    score_column: str | None = None,
    rows: Rows = None,
    pair_features: Texts = None,
    lower_is_better: bool = False,
    higher_is_better: bool = False,
    models: Texts = None,
) -> pd.DataFrame:
    """Each model's accuracy on held-out targets, for your score table or ATLAS's.

    The table is given as in `rank`. Without one, it is ATLAS's scores among the transfer paper's 24 languages.
    `models` names those to compare, and by default all are. A row is a model, the default first. The columns are rho,
    r2, ndcg3, spearman and regret, each with `_low` and `_high`, its 95% interval. `attrs` has the rest of the
    command's JSON: pairs, lower_is_better, default, differences, intervals and notes. The notes are also
    warnings, and one comes beforehand if the call will take minutes. Bad input raises `InputError`.
    """
    layout = table_layout(
        source_column, target_column, score_column, rows, pair_features, lower_is_better, higher_is_better
    )
    names = listed_texts("models", models)
    if models is not None and not names:
        raise InputError("models is empty. Name some, or give None for all")
    comparison = comparison_from(matrix, layout, names=names, show_progress=False)
    figures = comparison.models.set_index("model")
    figures.attrs = {key: value for key, value in comparison.summary().items() if key != "models"}
    return with_notes(figures, comparison.notes, routine_warns=True)


def comparison_from(
    matrix: Table,
    layout: TableLayout,
    threads: int | None = None,
    orientation: Orientation = "figure",
    forest: ForestConfig = PAPERS_FOREST,
    *,
    names: Sequence[str] = (),
    show_progress: bool = True,
) -> ModelComparison:
    """Compare the named models, or all, on the user's table or on ATLAS-24 in this orientation."""
    check_matrix(matrix, layout)
    names = chosen_models(names, bool(layout.pair_features))
    table = atlas_24(orientation) if matrix is None else read_scores(readable(MATRIX, matrix), layout)
    with threadpool_limits(1), nullcontext() if isinstance(matrix, pd.DataFrame | None) else naming(matrix):
        pool: Executor = ThreadPoolExecutor(threads or cpu_count())  # The models release the GIL for most of their work.
        pool = WithProgress(pool, "folds") if show_progress else pool
        try:
            comparison = cross_validate(table, pool, forest, names)
        finally:
            pool.shutdown(cancel_futures=True)  # Ctrl-C must not wait for the remaining folds.
    notes = [estimates_note(table)] if matrix is None else table.notes
    return replace(comparison, notes=[*notes, *comparison.notes])
