"""`glotlab.rank` and `glotlab.evaluate`, and the steps that the commands share with them."""

import os
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from glotlab.errors import InputError, naming
from glotlab.transfer.atlas import ROUNDING
from glotlab.transfer.ranker.advice import Advice, advise
from glotlab.transfer.ranker.atlas import atlas_24, atlas_table, estimates_note
from glotlab.transfer.tables.reading import TableLayout, read_scores

if TYPE_CHECKING:
    from glotlab.transfer.ranker.comparison import Comparison

File = str | os.PathLike[str] | None
Texts = str | Iterable[str] | None
Rows = Literal["source", "target"] | None
ATLAS_SCOPE = (
    "Scores are ATLAS's Bilingual Transfer Scores, and concern bilingual pretraining: "
    "above 0 the source helps the target, and below 0 it interferes."
)


def rank(
    target: str,
    *,
    top: int | None = 10,
    only: Texts = None,
    add: Texts = None,
    matrix: File = None,
    source_column: str | None = None,
    target_column: str | None = None,
    score_column: str | None = None,
    rows: Rows = None,
    pair_features: Texts = None,
    lower_is_better: bool = False,
) -> pd.DataFrame:
    """The best source languages for a target, best first; with `top=None`, all of them.

    A language is a name, an ISO 639 code, a Glottocode or a tag such as `swh_Latn`. The candidates are the table's
    sources, or `only` these, and `add`. The table is ATLAS's, which concerns bilingual pretraining, or the CSV, TSV
    or xlsx file `matrix`, which the remaining arguments describe.

    The columns are code, name, score, low, high, basis (measured, estimated or predicted), group (sources that
    cannot be told from the group's first) and reasons. `attrs` has the rest of the command's JSON: target, name,
    evidence, scope and notes. Each note is also a warning. Bad input raises `InputError`.
    """
    if not isinstance(target, str):
        raise InputError(f"target is {target!r}, but must be one language, as text")
    if top is not None and not (isinstance(top, int | np.integer) and top >= 1):
        raise InputError(f"top is {top!r}, but must be a whole number of at least 1, or None for all")
    if only is not None and not (only := _listed("only", only)):
        raise InputError("only is empty. Name some languages, or give None for all")
    layout = _layout(source_column, target_column, score_column, rows, pair_features, lower_is_better)
    advice = advice_from(matrix, layout, target, _listed("only", only), _listed("add", add))
    sources = advice.sources.iloc[:top].copy()
    sources.attrs = dict(advice.summary().items())
    return _noted(sources, advice.notes)


def evaluate(
    matrix: File = None,
    *,
    source_column: str | None = None,
    target_column: str | None = None,
    score_column: str | None = None,
    rows: Rows = None,
    pair_features: Texts = None,
    lower_is_better: bool = False,
) -> pd.DataFrame:
    """Each model's accuracy on held-out targets, for a score table as in `rank`, or for ATLAS-24.

    A row is a model, the default first. The columns are rho, r2, ndcg3, spearman and regret, each with `_low` and
    `_high`, its 95% interval. `attrs` has the rest of the command's JSON: pairs, lower_is_better, default,
    differences, intervals and notes. Each note is also a warning. Bad input raises `InputError`.
    """
    layout = _layout(source_column, target_column, score_column, rows, pair_features, lower_is_better)
    comparison = comparison_from(matrix, layout)
    models = comparison.models.set_index("model")
    models.attrs = {key: value for key, value in comparison.summary().items() if key != "models"}
    return _noted(models, comparison.notes)


def advice_from(matrix: File, layout: TableLayout, target: str, only: Sequence[str], add: Sequence[str]) -> Advice:
    _check(matrix, layout)
    table = atlas_table() if matrix is None else read_scores(Path(matrix), layout)
    with threadpool_limits(1):  # the matrices are so small that threads only get in each other's way
        advice = advise(table, target, only, add, ROUNDING if matrix is None else 0)
    return replace(advice, notes=[*table.notes, *advice.notes], scope=_scope(matrix, layout))


def comparison_from(matrix: File, layout: TableLayout, threads: int | None = None) -> "Comparison":
    _check(matrix, layout)
    table = atlas_24() if matrix is None else read_scores(Path(matrix), layout)
    # The baselines bring scikit-learn, Numba and LightGBM, which `rank` has no time to load.
    from joblib import cpu_count

    from glotlab.transfer.ranker.comparison import compare

    pool = ThreadPoolExecutor(threads or cpu_count())  # every model releases the GIL
    try:
        with threadpool_limits(1), nullcontext() if matrix is None else naming(matrix):
            comparison = compare(table, pool)
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C must not wait for the remaining folds
    notes = [estimates_note(table)] if matrix is None else table.notes
    return replace(comparison, notes=[*notes, *comparison.notes])


def _scope(matrix: File, layout: TableLayout) -> str:
    if matrix is None:
        return ATLAS_SCOPE
    return f"Scores are on the scale of {matrix}, where {'lower' if layout.lower_is_better else 'higher'} is better."


def _check(matrix: File, layout: TableLayout) -> None:
    if not isinstance(matrix, str | os.PathLike | None):
        raise InputError(f"matrix is a {type(matrix).__name__}, but must be the path of a CSV, TSV or xlsx file")
    if matrix is None and any(vars(layout).values()):
        raise InputError("columns, rows, pair features and lower-is-better describe your own table: name its file too")


def _layout(
    source: str | None, target: str | None, score: str | None, rows: Rows, features: Texts, lower_is_better: bool
) -> TableLayout:
    for name, column in {"source_column": source, "target_column": target, "score_column": score}.items():
        if not isinstance(column, str | None):
            raise InputError(f"{name} is {column!r}, but must be a column's header")
    if rows not in (None, "source", "target"):
        raise InputError(f"rows is {rows!r}, but must be 'source' or 'target'")
    if lower_is_better not in (True, False):  # "no" would count as true, and turn the ranking over
        raise InputError(f"lower_is_better is {lower_is_better!r}, but must be True or False")
    return TableLayout(source, target, score, rows, _listed("pair_features", features), bool(lower_is_better))


def _listed(name: str, texts: Texts) -> tuple[str, ...]:
    if texts is None:
        return ()
    listed = tuple(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else (texts,)
    if others := [text for text in listed if not isinstance(text, str)]:  # such as `nan`, which pandas made a float
        raise InputError(f"{name} has {others[0]!r}, but takes only text")
    return listed


def _noted(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    for note in notes:
        warnings.warn(note, stacklevel=3)
    frame.attrs["notes"] = notes
    return frame
