"""The commands that compare: `evaluate` compares models, and `compare` compares languages."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from glotlab.cli.commands.transfer import (
    LANGUAGE_HELP,
    Json,
    LowerIsBetter,
    PairFeatures,
    ScoreColumn,
    SourceColumn,
    TargetColumn,
    WideRows,
)

MODEL_HELP = "Run only these models, such as kernel_ranker or fusion. Repeatable. Default: all."


def evaluate(
    file: Annotated[Path | None, typer.Argument(help="A score table as CSV, TSV or xlsx. Default: ATLAS-24.")] = None,
    model: Annotated[list[str] | None, typer.Option(metavar="NAME", help=MODEL_HELP)] = None,
    source: SourceColumn = None,
    target: TargetColumn = None,
    score: ScoreColumn = None,
    rows: WideRows = None,
    pair_feature: PairFeatures = None,
    lower_is_better: LowerIsBetter = False,
    as_json: Json = False,
) -> None:
    """How well each model chooses sources for targets that it has not seen."""
    from glotlab.api.arguments import table_layout
    from glotlab.cli.evaluate import print_comparison

    layout = table_layout(source, target, score, rows.value if rows else None, pair_feature, lower_is_better)
    print_comparison(file, layout, model or (), as_json=as_json)


def compare(
    languages: Annotated[list[str], typer.Argument(metavar="A B...", help=f"Two or more languages. {LANGUAGE_HELP}")],
    as_json: Json = False,
) -> None:
    """How alike languages are, with the evidence behind each similarity."""
    from glotlab.cli.compare import print_similarities

    print_similarities(languages, as_json=as_json)


COMMANDS: list[Callable[..., None]] = [evaluate, compare]
