"""The commands that study word order on the user's own text."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

Text = Annotated[Path, typer.Argument(help="Lines of text, CoNLL-U, OPUS XML, CSV, TSV, JSON or Parquet.")]
Encoding = Annotated[str, typer.Option(help="The encoding of files with no byte-order mark.")]
Column = Annotated[str | None, typer.Option(help="The name or number of the column with the text, in a table or JSON.")]


def perturb(
    file: Text,
    theta: Annotated[float | None, typer.Option(help="Large keeps the order, 0 is random, negative reverses.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    perturbation: Annotated[
        str, typer.Option(help="Or original, reverse, even_odd, local_N, partial_reverse, fresh_shuffle.")
    ] = "mallows",
    language: Annotated[
        str, typer.Option(help="Follow this language's spelling, and draw the pipeline's permutations for it.")
    ] = "",
    encoding: Encoding = "utf-8",
    column: Column = None,
) -> None:
    """Print the cleaned, permuted text, a sentence a line."""
    from glotlab.cli.perturb import print_perturbed

    print_perturbed(file, perturbation, theta, seed, language, encoding, column)


def score(
    checkpoint: Annotated[Path, typer.Argument(help="A folder such as data/checkpoints/en/original_seed0_vocab1000.")],
    file: Text,
    as_is: Annotated[bool, typer.Option("--as-is", help="Do not permute the text as the model's own was.")] = False,
    end_token: Annotated[bool, typer.Option("--end-token", help="Add a row for the end of each sentence.")] = False,
    encoding: Encoding = "utf-8",
    column: Column = None,
) -> None:
    """Print each word's surprisal in nats, as CSV."""
    from glotlab.cli.score import print_scores

    print_scores(checkpoint, file, encoding, column, permute=not as_is, end_token=end_token)


def curve(
    files: Annotated[list[Path], typer.Argument(help="A file or folder for each language, in any corpus format.")],
    learner: Annotated[str, typer.Option(help="Or transformer, or another learner that is registered.")] = "ngram",
    theta: Annotated[list[float] | None, typer.Option(help="Repeat for several. Default: 0, ±0.28, ±1, ±2.5.")] = None,
    seed: Annotated[list[int] | None, typer.Option(min=0, help="Repeat for several. Default: 0.")] = None,
    vocab_size: Annotated[int, typer.Option(min=258, max=2**21, help="The tokenizer's vocabulary size.")] = 1000,
    language: Annotated[
        list[str] | None, typer.Option(help="Whose spelling to follow: one for all files, or one for each.")
    ] = None,
    encoding: Encoding = "utf-8",
    column: Column = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of rows, one a model.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Also draw the curves, into a .png, .pdf or .svg.")] = None,
) -> None:
    """Surprisal curves for your own text, without DVC."""
    from glotlab.cli.curve import print_curves, quick_config

    config = quick_config(learner, theta, seed, vocab_size)
    print_curves(files, language or [], config, encoding, column, as_json=as_json, plot=plot)


COMMANDS: list[Callable[..., None]] = [perturb, score, curve]
