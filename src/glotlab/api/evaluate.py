"""`glotlab.evaluate`, and the steps that the command and the stage share with it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace

import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from glotlab.api.arguments import MATRIX, Rows, Table, Texts, check_matrix, readable, table_layout, with_notes
from glotlab.errors import naming
from glotlab.transfer.config import PAPERS_FOREST, ForestConfig
from glotlab.transfer.ranker.comparison import Comparison, compare
from glotlab.transfer.tables.atlas import Orientation, atlas_24, estimates_note
from glotlab.transfer.tables.reading import TableLayout, read_scores


def evaluate(
    matrix: Table = None,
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
    layout = table_layout(source_column, target_column, score_column, rows, pair_features, lower_is_better)
    comparison = comparison_from(matrix, layout)
    models = comparison.models.set_index("model")
    models.attrs = {key: value for key, value in comparison.summary().items() if key != "models"}
    return with_notes(models, comparison.notes)


def comparison_from(
    matrix: Table,
    layout: TableLayout,
    threads: int | None = None,
    orientation: Orientation = "figure",
    forest: ForestConfig = PAPERS_FOREST,
) -> Comparison:
    """Compare the models on the user's table, or on ATLAS-24 in this orientation."""
    check_matrix(matrix, layout)
    table = atlas_24(orientation) if matrix is None else read_scores(readable(MATRIX, matrix), layout)
    pool = ThreadPoolExecutor(threads or cpu_count())  # every model releases the GIL
    try:
        with threadpool_limits(1), nullcontext() if isinstance(matrix, pd.DataFrame | None) else naming(matrix):
            comparison = compare(table, pool, forest)
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C must not wait for the remaining folds
    notes = [estimates_note(table)] if matrix is None else table.notes
    return replace(comparison, notes=[*notes, *comparison.notes])
