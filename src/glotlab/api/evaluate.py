"""`glotlab.evaluate`, and the steps that the command and the stage share with it."""

import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace

import pandas as pd
import psutil
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from glotlab.api.arguments import MATRIX, Rows, Table, Texts, check_matrix, listed_texts, readable, table_layout
from glotlab.api.notes import with_notes
from glotlab.errors import InputError, naming
from glotlab.pipeline.compute.progress import WithProgress
from glotlab.transfer.config import PAPERS_FOREST, ForestConfig
from glotlab.transfer.ranker.comparison import Comparison, compare
from glotlab.transfer.ranker.models import chosen_models
from glotlab.transfer.ranker.workload import plan_workload
from glotlab.transfer.tables.atlas import Orientation, atlas_24, estimates_note
from glotlab.transfer.tables.layout import TableLayout
from glotlab.transfer.tables.reading import read_scores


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
) -> Comparison:
    """Compare the named models, or all, on the user's table or on ATLAS-24 in this orientation."""
    check_matrix(matrix, layout)
    names = chosen_models(names, bool(layout.pair_features))
    table = atlas_24(orientation) if matrix is None else read_scores(readable(MATRIX, matrix), layout)
    with threadpool_limits(1), nullcontext() if isinstance(matrix, pd.DataFrame | None) else naming(matrix):
        workload = plan_workload(table, names, forest, threads or cpu_count(), psutil.virtual_memory().available)
        if workload.notice and show_progress:
            print(f"note: {workload.notice}", file=sys.stderr)
        elif workload.notice:
            warnings.warn(workload.notice, stacklevel=3)
        pool: Executor = ThreadPoolExecutor(workload.threads)  # The models release the GIL for most of their work.
        pool = WithProgress(pool, "folds") if show_progress else pool
        try:
            comparison = compare(table, pool, forest, names)
        finally:
            pool.shutdown(cancel_futures=True)  # Ctrl-C must not wait for the remaining folds.
    notes = [estimates_note(table)] if matrix is None else table.notes
    return replace(comparison, notes=[*notes, *comparison.notes])
