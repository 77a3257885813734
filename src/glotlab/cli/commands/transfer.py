"""The commands that advise on source languages."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from glotlab.transfer.ranker.tasks import TASK_NAMES

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


class Rows(StrEnum):
    source = "source"
    target = "target"


def _table_option(name: str, help: str, metavar: str | None = "COL") -> Any:
    return typer.Option(name, help=help, metavar=metavar, rich_help_panel="Your own score table")


SourceColumn = Annotated[str | None, _table_option("--source", "A long table's column of source languages.")]
TargetColumn = Annotated[str | None, _table_option("--target", "A long table's column of target languages.")]
ScoreColumn = Annotated[str | None, _table_option("--score", "A long table's column of scores.")]
WideRows = Annotated[Rows | None, _table_option("--rows", "What the rows of a wide table are.", None)]
PairFeatures = Annotated[
    list[str] | None, _table_option("--pair-feature", "A numeric column to learn from. Repeatable.")
]
LowerIsBetter = Annotated[bool, _table_option("--lower-is-better", "As for a loss or an error rate.", None)]

# These three are lists only so that giving one twice can be refused: Typer would silently keep the last.
Matrix = Annotated[list[Path] | None, _table_option("--matrix", "CSV, TSV or xlsx, in place of a task.", "FILE")]
Task = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help=f"{', '.join(TASK_NAMES)}. The first is the default.")
]
Pilots = Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Your own runs, as source,target,score.")]
Only = Annotated[list[str] | None, typer.Option(help="Choose among these, as in de,fr,ru. Repeatable.")]
Add = Annotated[list[str] | None, typer.Option(help="Also consider these, which the table may lack.")]
LANGUAGE_HELP = "A name, an ISO 639 code, a Glottocode or a tag such as swh_Latn."


def rank(
    language: Annotated[str, typer.Argument(metavar="TARGET", help=LANGUAGE_HELP)],
    task: Task = None,
    pilots: Pilots = None,
    top: Annotated[int, typer.Option(min=1, help="How many sources to show.")] = 10,
    only: Only = None,
    add: Add = None,
    matrix: Matrix = None,
    source: SourceColumn = None,
    target: TargetColumn = None,
    score: ScoreColumn = None,
    rows: WideRows = None,
    pair_feature: PairFeatures = None,
    lower_is_better: LowerIsBetter = False,
    as_json: Json = False,
) -> None:
    """The best source languages for a target, with reasons."""
    from glotlab.api.arguments import table_layout
    from glotlab.cli.rank import print_ranking, question_from

    layout = table_layout(source, target, score, rows.value if rows else None, pair_feature, lower_is_better)
    print_ranking(language, question_from(task, matrix, layout, pilots, only, add), top=top, as_json=as_json)


def choose(
    languages: Annotated[list[str], typer.Argument(metavar="TARGET...", help=LANGUAGE_HELP)],
    count: Annotated[int, typer.Option(min=1, metavar="K", help="How many sources to choose.")],
    task: Task = None,
    pilots: Pilots = None,
    only: Only = None,
    add: Add = None,
    matrix: Matrix = None,
    source: SourceColumn = None,
    target: TargetColumn = None,
    score: ScoreColumn = None,
    rows: WideRows = None,
    pair_feature: PairFeatures = None,
    lower_is_better: LowerIsBetter = False,
    as_json: Json = False,
) -> None:
    """A few source languages for several targets, and which serves which."""
    from glotlab.api.arguments import table_layout
    from glotlab.cli.rank import print_choice, question_from

    layout = table_layout(source, target, score, rows.value if rows else None, pair_feature, lower_is_better)
    print_choice(languages, count, question_from(task, matrix, layout, pilots, only, add), as_json=as_json)


COMMANDS: list[Callable[..., None]] = [rank, choose]
