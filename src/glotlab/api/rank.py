"""`glotlab.rank`, and the steps that the command shares with it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from glotlab.api.arguments import File, Rows, Texts, check_matrix, listed, table_layout, with_notes
from glotlab.errors import InputError
from glotlab.transfer.config import ATLAS_ROUNDING
from glotlab.transfer.ranker.advice import Advice, advise
from glotlab.transfer.tables.atlas import atlas_table
from glotlab.transfer.tables.reading import TableLayout, read_scores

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
    if only is not None and not (only := listed("only", only)):
        raise InputError("only is empty. Name some languages, or give None for all")
    layout = table_layout(source_column, target_column, score_column, rows, pair_features, lower_is_better)
    advice = advice_from(matrix, layout, target, listed("only", only), listed("add", add))
    sources = advice.sources.iloc[:top].copy()
    sources.attrs = dict(advice.summary().items())
    return with_notes(sources, advice.notes)


def advice_from(matrix: File, layout: TableLayout, target: str, only: Sequence[str], add: Sequence[str]) -> Advice:
    check_matrix(matrix, layout)
    table = atlas_table() if matrix is None else read_scores(Path(matrix), layout)
    with threadpool_limits(1):  # the matrices are so small that threads only get in each other's way
        advice = advise(table, target, only, add, ATLAS_ROUNDING if matrix is None else 0)
    return replace(advice, notes=[*table.notes, *advice.notes], scope=_scope(matrix, layout))


def _scope(matrix: File, layout: TableLayout) -> str:
    if matrix is None:
        return ATLAS_SCOPE
    return f"Scores are on the scale of {matrix}, where {'lower' if layout.lower_is_better else 'higher'} is better."
