"""`glotlab.evaluate`. It is apart from `rank` because the baselines import scikit-learn and Numba, which is slow."""

import sys
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from glotlab.api.arguments import MATRIX, Rows, Strings, Table, check_matrix, listed_strings, readable, table_layout
from glotlab.errors import InputError, naming
from glotlab.messages import Interface, current_interface, with_notes
from glotlab.pipeline.progress import WithProgress
from glotlab.ranking.cross_validation import ModelComparison, chosen_models, cross_validate
from glotlab.scores.layout import TableLayout
from glotlab.scores.matrix import Orientation, atlas_24, estimates_note
from glotlab.scores.score_table import read_scores
from glotlab.transfer.config import PAPERS_FOREST, ForestConfig


def evaluate(
    matrix: Table = None,
    *,
    sheet: str | None = None,
    source_column: str | None = None,
    target_column: str | None = None,
    score_column: str | None = None,
    rows: Rows = None,
    pair_features: Strings = None,
    lower_is_better: bool = False,
    higher_is_better: bool = False,
    models: Strings = None,
) -> pd.DataFrame:
    """Measure how well each model ranks sources for targets that it has not seen.

    Each target of the table is held out in turn. The model behind `rank` is compared with several baselines.

    Parameters
    ----------
    matrix : DataFrame or path, optional
        A table of scores. A file may be CSV, TSV or xlsx. The default is ATLAS's scores among the transfer paper's 24
        languages.
    sheet : str, optional
        The name of the sheet to read in `matrix`. The default is the first sheet that has languages.
    source_column, target_column, score_column : str, optional
        The headers of these columns, if `matrix` has a row for each pair. By default they are found by their names.
    rows : {"source", "target"}, optional
        What each row is, if `matrix` has a column for each language.
    pair_features : str or list of str, optional
        Columns of numbers in `matrix` to learn from as well, such as vocabulary overlap.
    lower_is_better : bool, default False
        Whether the scores in `matrix` are losses or error rates.
    higher_is_better : bool, default False
        Confirms the direction of scores whose name suggests a loss.
    models : str or list of str, optional
        The models to compare, from "kernel_ranker", "paper_forest", "no_features", "langrank_uriel",
        "langrank_features" and "fusion". The default is all of them, with "langrank_features" only if there are pair
        features.

    Returns
    -------
    DataFrame
        A row for each model, with "kernel_ranker" first. The columns are `rho`, `r2`, `ndcg3`, `spearman` and `regret`,
        each with its 95% interval in `_low` and `_high`. `attrs` has the rest of the command's JSON: `pairs`,
        `lower_is_better`, `default`, `differences`, `intervals` and `notes`. The notes are also issued as warnings.

    Raises
    ------
    InputError
        If an argument cannot be used, or the table has too few targets to hold one out.

    Examples
    --------
    >>> import warnings, glotlab
    >>> with warnings.catch_warnings(action="ignore"):  # It warns that most of ATLAS's scores are estimates.
    ...     figures = glotlab.evaluate(models=["kernel_ranker", "no_features"])
    >>> figures["ndcg3"].round(2).to_dict()
    {'kernel_ranker': 0.57, 'no_features': 0.31}
    """
    layout = table_layout(
        source_column, target_column, score_column, rows, pair_features, lower_is_better, higher_is_better, sheet
    )
    names = listed_strings("models", models)
    if models is not None and not names:
        raise InputError("models is empty. Name some, or give None for all")
    comparison = evaluate_table(matrix, layout, names)
    figures = comparison.models.set_index("model")
    figures.attrs = {key: value for key, value in comparison.summary().items() if key != "models"}
    return with_notes(figures, comparison.notes, routine_warns=True)


def evaluate_table(
    matrix: Table,
    layout: TableLayout,
    names: Sequence[str] = (),
    *,
    threads: int | None = None,
    orientation: Orientation = "figure",
    forest: ForestConfig = PAPERS_FOREST,
) -> ModelComparison:
    """Compare the named models, or all, on the user's table or on ATLAS-24. The stage also sets the keywords."""
    check_matrix(matrix, layout)
    names = chosen_models(names, bool(layout.pair_features))
    table = atlas_24(orientation) if matrix is None else read_scores(readable(MATRIX, matrix), layout)

    pool: Executor = ThreadPoolExecutor(threads or cpu_count())  # The models release the GIL for most of their work.
    if current_interface() is not Interface.PYTHON:  # A call from Python prints nothing.
        pool = WithProgress(pool, "folds")
    show_early = partial(print, file=sys.stderr) if current_interface() is Interface.COMMAND_LINE else None
    try:
        with threadpool_limits(1), nullcontext() if isinstance(matrix, pd.DataFrame | None) else naming(matrix):
            comparison = cross_validate(table, pool, forest, names, show_early)
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C must not wait for the remaining folds.
    notes = [estimates_note(table)] if matrix is None else table.notes
    return replace(comparison, notes=[*notes, *comparison.notes])
