"""The commands that study word order on the user's own text."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

PERTURBATIONS = (
    "reverse, even_odd, local_N, partial_reverse, fresh_shuffle; for a treebank head_first, head_last, swap_RELATION, "
    "shuffle_dependents, projective; FILE.py:FUNCTION; or copy:PATH."
)


def _in_panel(panel: str, help: str, *names: str, **options: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **options)


Text = Annotated[Path, typer.Argument(help="Lines of text, CoNLL-U, OPUS XML, CSV, TSV, JSON or Parquet.")]
Texts = Annotated[list[Path], typer.Argument(help="A file or folder for each language, in any corpus format.")]
Theta = Annotated[float | None, typer.Option(help="Large keeps the order, 0 is random, negative reverses.")]
Seeds = Annotated[list[int] | None, typer.Option(min=0, help="Repeat for several. Default: 0.")]
Rows = Annotated[bool, typer.Option("--json", help="Print a list of rows.")]

Encoding = Annotated[str, _in_panel("Text", "The encoding of files with no byte-order mark.")]
Column = Annotated[str | None, _in_panel("Text", "The name or number of the column with the text, in a table or JSON.")]
Languages = Annotated[list[str] | None, _in_panel("Text", "Whose spelling to follow: one for all files, or one each.")]
Aligned = Annotated[bool, _in_panel("Text", "Take the same lines of line-parallel files.", "--aligned")]
Split = Annotated[
    tuple[int, int, int] | None,
    _in_panel("Text", "Split as the pipeline does, into so many sentences.", metavar="TRAIN VALIDATION TEST"),
]

LearnerName = Annotated[
    str, _in_panel("Model", "Or transformer, lstm, FILE.py:CLASS, or a config.json of transformers.")
]
VocabSize = Annotated[int, _in_panel("Model", "The tokenizer's vocabulary size.", min=258, max=2**21)]
Layers = Annotated[int | None, _in_panel("Model", "The layers of a transformer or an LSTM.", min=1)]
Width = Annotated[int | None, _in_panel("Model", "The width of a transformer or an LSTM.", min=1)]
Settings = Annotated[
    list[str] | None,
    _in_panel("Model", "A learner's parameter, as in epochs=6. Repeatable.", "--set", metavar="KEY=VALUE"),
]


def perturb(
    file: Text,
    theta: Theta = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    perturbation: Annotated[str, typer.Option(help=f"Or original, {PERTURBATIONS}")] = "mallows",
    language: Annotated[
        str, _in_panel("Text", "Follow its spelling, and draw the pipeline's permutations for it.")
    ] = "",
    encoding: Encoding = "utf-8",
    column: Column = None,
) -> None:
    """Print the cleaned, permuted text, a sentence a line."""
    from glotlab.api.choices import OneOrder
    from glotlab.api.perturb import reordered
    from glotlab.api.texts import Reading
    from glotlab.cli.order import say

    reading = Reading(say, encoding=encoding, column=column)
    print(*reordered(file, OneOrder.of(perturbation, theta, None), seed, language, reading)["text"], sep="\n")


def score(
    checkpoint: Annotated[Path, typer.Argument(help="A folder such as data/checkpoints/en/original_seed0_vocab1000.")],
    file: Text,
    as_is: Annotated[bool, typer.Option("--as-is", help="Do not permute the text as the model's own was.")] = False,
    end_token: Annotated[bool, typer.Option("--end-token", help="Add a row for the end of each sentence.")] = False,
    perturbation: Annotated[
        str | None, typer.Option(help="The model's order, if that is not built in: FILE.py:FUNCTION or copy:PATH.")
    ] = None,
    module: Annotated[str | None, typer.Option(help="The model's network, if that is FILE.py:CLASS.")] = None,
    encoding: Encoding = "utf-8",
    column: Column = None,
) -> None:
    """Print each word's surprisal in nats, as CSV."""
    from glotlab.api.score import load_checkpoint, word_table
    from glotlab.api.texts import Reading
    from glotlab.cli.order import print_words, say

    reading, loaded = Reading(say, encoding=encoding, column=column), load_checkpoint(checkpoint, module)
    print_words(word_table(loaded, file, reading, perturbation, as_is=as_is, end_token=end_token))


def curve(
    files: Texts,
    theta: Annotated[
        list[float] | None,
        typer.Option(help="Repeat for several. Default: 0, ±0.28, ±1, ±2.5; or 0 with perturbations."),
    ] = None,
    perturbation: Annotated[list[str] | None, typer.Option(help=f"Repeat for several: {PERTURBATIONS}")] = None,
    seed: Seeds = None,
    as_json: Rows = False,
    plot: Annotated[Path | None, typer.Option(help="Also draw the curves, into a .png, .pdf or .svg.")] = None,
    learner: LearnerName = "ngram",
    vocab_size: VocabSize = 1000,
    layers: Layers = None,
    width: Width = None,
    settings: Settings = None,
    aligned: Aligned = False,
    split: Split = None,
    language: Languages = None,
    encoding: Encoding = "utf-8",
    column: Column = None,
) -> None:
    """Surprisal curves for your own text, without DVC."""
    from glotlab.api.choices import choose_learner
    from glotlab.api.curve import Orders, measure_curves
    from glotlab.api.languages import Preparation
    from glotlab.api.texts import Reading
    from glotlab.cli import order

    order.check_plot(plot)
    preparation = Preparation(Reading(order.say, language or (), encoding, column), vocab_size, split, aligned)
    chosen = choose_learner(learner, layers, width, order.parse_settings(settings))
    with order.executor_for(chosen) as executor:
        curves = measure_curves(files, preparation, chosen, Orders.of(theta, perturbation, seed or 0), executor)
    if as_json:
        order.print_json(curves.models)
    else:
        order.print_curves(curves.points)
    if plot:
        order.plot_curves(curves, plot)


def explain(
    files: Texts,
    by: Annotated[str, typer.Option(help="Or frequency; or for a treebank upos or deprel.")] = "position",
    theta: Annotated[float | None, typer.Option(help="The order to explain. Default: 0, which is random.")] = None,
    perturbation: Annotated[str | None, typer.Option(help=f"In place of --theta: {PERTURBATIONS}")] = None,
    seed: Seeds = None,
    as_json: Rows = False,
    learner: LearnerName = "ngram",
    vocab_size: VocabSize = 1000,
    layers: Layers = None,
    width: Width = None,
    settings: Settings = None,
    aligned: Aligned = False,
    split: Split = None,
    language: Languages = None,
    encoding: Encoding = "utf-8",
    column: Column = None,
) -> None:
    """Split ΔS by part of speech, relation, position or frequency."""
    from glotlab.api.choices import choose_learner
    from glotlab.api.explain import split_delta
    from glotlab.api.languages import Preparation
    from glotlab.api.texts import Reading
    from glotlab.cli import order

    preparation = Preparation(Reading(order.say, language or (), encoding, column), vocab_size, split, aligned)
    chosen = choose_learner(learner, layers, width, order.parse_settings(settings))
    with order.executor_for(chosen) as executor:
        parts = split_delta(files, preparation, chosen, by, theta, perturbation, seed or 0, executor)
    (order.print_json if as_json else order.print_parts)(parts)


def freedom(
    files: Annotated[list[Path], typer.Argument(help="A CoNLL-U file or a treebank's folder for each language.")],
    as_json: Rows = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Measure how free a treebank's word order is."""
    from glotlab.api.freedom import freedom_table
    from glotlab.api.texts import Reading
    from glotlab.cli import order

    (order.print_json if as_json else order.print_freedom)(freedom_table(files, Reading(order.say, encoding=encoding)))


COMMANDS: list[Callable[..., None]] = [perturb, score, curve, explain, freedom]
