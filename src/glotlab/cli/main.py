"""The `glotlab` command. A subcommand imports its work only when it runs, so that `--help` is instant."""

import io
import json
import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from glotlab.errors import exit_on_bad_input
from glotlab.run.layout import PACKAGE, is_study
from glotlab.run.preset_names import Preset, Study

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

STUDY_COMMANDS = {"preset", "plan", "prune"}

Text = Annotated[Path, typer.Argument(help="Plain or gzipped lines, statmt's tagged text, OPUS XML or CoNLL-U.")]
Encoding = Annotated[str, typer.Option(help="The encoding of files with no byte-order mark.")]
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


class Learner(StrEnum):
    ngram = "ngram"
    transformer = "transformer"


@app.callback()
def glotlab() -> None:
    """What makes languages hard to learn, and which languages help each other."""


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")]) -> None:
    """Lay out a working study: a git and DVC repository with its own copy of the code."""
    from glotlab.cli.project import print_init

    print_init(folder)


@app.command()
def preset(
    name: Annotated[Preset, typer.Argument(help="smoke checks the pipeline, and sample is the default study.")],
    study: Annotated[Study | None, typer.Option(help="Change only this study's values.")] = None,
) -> None:
    """Rewrite the values in params.yaml, and list what changed."""
    from glotlab.run.presets import apply_preset

    changes = apply_preset(Path("params.yaml"), name, study)
    for key, old, new in changes:
        print(f"{key}: {json.dumps(old, default=str, ensure_ascii=False)} -> {json.dumps(new)}")
    if not changes:
        print(f"params.yaml already has the values of {name}.", file=sys.stderr)


@app.command()
def plan(as_json: Json = False) -> None:
    """Say how many models are still to train, with their tokens, disk and time on this machine."""
    from glotlab.cli.plan import print_plan

    print_plan(as_json=as_json)


@app.command()
def prune(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    downloads: Annotated[bool, typer.Option("--downloads", help="Remove what was downloaded too.")] = False,
) -> None:
    """Remove from the work store what the current study does not use."""
    from glotlab.cli.project import print_pruned

    print_pruned(downloads=downloads, dry_run=dry_run)


@app.command()
def perturb(
    file: Text,
    theta: Annotated[float | None, typer.Option(help="Large keeps the order, 0 is random, negative reverses.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    perturbation: Annotated[
        str, typer.Option(help="Or original, reverse, even_odd, local_N, partial_reverse, fresh_shuffle.")
    ] = "mallows",
    language: Annotated[str, typer.Option(help="Draw the permutations that the pipeline draws for this name.")] = "",
    encoding: Encoding = "utf-8",
) -> None:
    """Print the cleaned, permuted text, a sentence a line."""
    from glotlab.cli.text import print_perturbed

    print_perturbed(file, perturbation, theta, seed, language, encoding)


@app.command()
def score(
    checkpoint: Annotated[Path, typer.Argument(help="A folder such as data/checkpoints/en/original_seed0_vocab1000.")],
    file: Text,
    as_is: Annotated[bool, typer.Option("--as-is", help="Do not permute the text as the model's own was.")] = False,
    end_token: Annotated[bool, typer.Option("--end-token", help="Add a row for the end of each sentence.")] = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Print each word's surprisal in nats, as CSV."""
    from glotlab.cli.text import print_scores

    print_scores(checkpoint, file, encoding, permute=not as_is, end_token=end_token)


@app.command()
def curve(
    files: Annotated[list[Path], typer.Argument(help="A file or folder for each language, in any corpus format.")],
    learner: Learner = Learner.ngram,
    theta: Annotated[list[float] | None, typer.Option(help="Repeat for several. Default: 0, ±0.28, ±1, ±2.5.")] = None,
    seed: Annotated[list[int] | None, typer.Option(min=0, help="Repeat for several. Default: 0.")] = None,
    vocab_size: Annotated[int, typer.Option(min=258, max=2**21, help="Entries of the tokenizer.")] = 1000,
    encoding: Encoding = "utf-8",
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of rows, one a model.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Also draw the curves, into a .png, .pdf or .svg.")] = None,
) -> None:
    """Surprisal curves for your own text, without DVC."""
    from glotlab.cli.curve import print_curves, quick_config

    print_curves(files, quick_config(learner.value, theta, seed, vocab_size), encoding, as_json=as_json, plot=plot)


@app.command()
def rank(
    language: Annotated[
        str, typer.Argument(metavar="TARGET", help="A name, an ISO 639 code, a Glottocode or a tag such as swh_Latn.")
    ],
    top: Annotated[int, typer.Option(min=1, help="How many sources to show.")] = 10,
    only: Annotated[list[str] | None, typer.Option(help="Choose among these, as in de,fr,ru. Repeatable.")] = None,
    add: Annotated[list[str] | None, typer.Option(help="Also consider these, which the table may lack.")] = None,
    matrix: Annotated[Path | None, _table_option("--matrix", "CSV, TSV or xlsx, in place of ATLAS.", "FILE")] = None,
    source: SourceColumn = None,
    target: TargetColumn = None,
    score: ScoreColumn = None,
    rows: WideRows = None,
    pair_feature: PairFeatures = None,
    lower_is_better: LowerIsBetter = False,
    as_json: Json = False,
) -> None:
    """The best source languages for a target, with reasons."""
    from glotlab.cli.ranking import print_ranking
    from glotlab.scores.tables import TableLayout

    layout = TableLayout(source, target, score, rows.value if rows else None, (*(pair_feature or ()),), lower_is_better)
    print_ranking(language, matrix, layout, top=top, only=only or (), add=add or (), as_json=as_json)


@app.command()
def evaluate(
    file: Annotated[Path | None, typer.Argument(help="A score table as CSV, TSV or xlsx. Default: ATLAS-24.")] = None,
    source: SourceColumn = None,
    target: TargetColumn = None,
    score: ScoreColumn = None,
    rows: WideRows = None,
    pair_feature: PairFeatures = None,
    lower_is_better: LowerIsBetter = False,
    as_json: Json = False,
) -> None:
    """How well each model chooses sources for targets that it has not seen."""
    from glotlab.cli.ranking import print_comparison
    from glotlab.scores.tables import TableLayout

    layout = TableLayout(source, target, score, rows.value if rows else None, (*(pair_feature or ()),), lower_is_better)
    print_comparison(file, layout, as_json=as_json)


def _hand_over_to_study() -> None:
    """A study's stages run its own copy of the code. So must the commands that work out what those stages do."""
    source = Path("src").resolve()
    if STUDY_COMMANDS.intersection(sys.argv[1:2]) and is_study(Path()) and not PACKAGE.samefile(source / "glotlab"):
        start = f"import sys; sys.path.insert(0, {str(source)!a}); sys.argv[0] = 'glotlab'; from {__name__} import main"
        os.execv(sys.executable, [sys.executable, "-P", "-c", f"{start}; main()", *sys.argv[1:]])


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale, since results hold the user's text
    with exit_on_bad_input():
        _hand_over_to_study()
        app()
