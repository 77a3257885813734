"""The commands that study word order on the user's own text."""

from pathlib import Path
from typing import Annotated

from glotlab.cli.options import Commands, Json, argument, once, option
from glotlab.messages import print_note

commands = Commands("Study word order on your own text")

TEXT, MODEL = "Reading the text", "The model"
FORMATS = "It may be lines of text, CoNLL-U, OPUS XML, CSV, TSV, JSON or Parquet."
THETA = "A large θ keeps the order, 0 makes it random, and a negative θ tends to reverse it."
PERTURBATIONS = (
    "Any text takes reverse, even_odd, local_N, partial_reverse and fresh_shuffle. A treebank also takes head_first, "
    "head_last, swap_RELATION, shuffle_dependents and projective. FILE.py:FUNCTION is your own rule, and copy:PATH is "
    "a reordered copy of the text."
)

Text = Annotated[Path, argument("FILE", f"The text. {FORMATS}")]
Texts = Annotated[list[Path], argument("FILE...", f"A file or folder for each language. {FORMATS}")]
Seeds = Annotated[
    list[int] | None, option("--seed N", "A random seed. Repeat it to train several models.", default="0", min=0)
]
Repeats = Annotated[
    int | None,
    option(
        "--repeats N",
        "Train N times, each with its own split, permutations and seed. Use it for an interval that you will quote.",
        min=2,
    ),
]
OnePerturbation = Annotated[
    list[str] | None, option("--perturbation NAME", f"Use this order instead of a θ. {PERTURBATIONS}")
]

Encoding = Annotated[str, option("--encoding NAME", "The encoding of files with no byte-order mark.", TEXT)]
Column = Annotated[str | None, option("--column NAME", "The text column's name or number.", TEXT)]
Languages = Annotated[
    list[str] | None,
    option("--language CODE", "Follow this language's spelling. Give it once, or once for each file.", TEXT),
]
Aligned = Annotated[bool, option("--aligned", "Take the same lines of line-parallel files.", TEXT)]
Split = Annotated[
    tuple[int, int, int] | None,
    option(
        "--split TRAIN VALIDATION TEST",
        "The numbers of sentences. Without it, they fit the smallest text. A text's own held-out splits are kept.",
        TEXT,
    ),
]

LearnerName = Annotated[
    str,
    option("--learner NAME", "One of ngram, transformer, lstm, FILE.py:CLASS or a transformers config.json.", MODEL),
]
VocabSize = Annotated[
    int | None,
    option(
        "--vocab-size N",
        "The tokenizer's vocabulary size, if the text can fill it.",
        MODEL,
        default="16000 for the n-gram, 4000 for the others",
        min=258,
        max=2**21,
    ),
]
Layers = Annotated[int | None, option("--layers N", "The layers of a transformer or an LSTM.", MODEL, min=1)]
Width = Annotated[int | None, option("--width N", "The width of a transformer or an LSTM.", MODEL, min=1)]
Settings = Annotated[
    list[str] | None,
    option("--set KEY=VALUE", "Change a key of the learner, as in epochs=6. Repeat it for several.", MODEL),
]


@commands.add(
    "glotlab curve english.txt finnish.txt --plot curves.png",
    "glotlab curve korean.conllu --perturbation head_first --learner lstm",
)
def curve(
    files: Texts,
    theta: Annotated[
        list[float] | None,
        option(
            "--theta T",
            f"A Mallows θ to train on. {THETA} Repeat it for several.",
            default="0, ±0.28, ±1 and ±2.5, or 0 beside perturbations",
        ),
    ] = None,
    perturbation: Annotated[
        list[str] | None,
        option("--perturbation NAME", f"Also train on this order. Repeat it for several. {PERTURBATIONS}"),
    ] = None,
    seed: Seeds = None,
    repeats: Repeats = None,
    plot: Annotated[Path | None, option("--plot FILE", "Also draw the curves in a .png, .pdf or .svg file.")] = None,
    as_json: Json = False,
    learner: LearnerName = "ngram",
    vocab_size: VocabSize = None,
    layers: Layers = None,
    width: Width = None,
    settings: Settings = None,
    aligned: Aligned = False,
    split: Split = None,
    language: Languages = None,
    encoding: Encoding = "utf-8",
    column: Column = None,
) -> None:
    """Measure how much harder a text is to learn as its word order is disturbed.

    A model is trained on the original order, on the reversed one, and on each θ and perturbation. ΔS is its surprisal
    on test sentences minus that of the original order's model, in nats per token.
    """
    from glotlab.api.choices import choose_learner, choose_vocab_size
    from glotlab.api.order import Orders, measure_curves
    from glotlab.api.user_text import Preparation, Reading
    from glotlab.cli import order

    order.check_plot(plot)
    reading = Reading(print_note, language or (), encoding, column)
    chosen = choose_learner(learner, layers, width, order.parse_settings(settings))
    preparation = Preparation(reading, choose_vocab_size(vocab_size, chosen), split, aligned)
    orders = Orders.of(theta, perturbation, seed or 0, repeats)
    with order.executor_for(chosen) as executor:
        curves = measure_curves(files, preparation, chosen, orders, executor)
    if as_json:
        order.print_rows(curves.models)
    else:
        order.print_curves(curves.points, repeated=bool(repeats))
    if plot:
        order.plot_curves(curves, plot)


@commands.add("glotlab explain korean.conllu --by upos --perturbation reverse")
def explain(
    files: Texts,
    by: Annotated[
        str, option("--by GROUPING", "Group words by position, frequency, or a treebank's upos or deprel.")
    ] = "position",
    theta: Annotated[float | None, option("--theta T", f"The Mallows θ to explain. {THETA}", default="0")] = None,
    perturbation: OnePerturbation = None,
    seed: Seeds = None,
    repeats: Repeats = None,
    as_json: Json = False,
    learner: LearnerName = "ngram",
    vocab_size: VocabSize = None,
    layers: Layers = None,
    width: Width = None,
    settings: Settings = None,
    aligned: Aligned = False,
    split: Split = None,
    language: Languages = None,
    encoding: Encoding = "utf-8",
    column: Column = None,
) -> None:
    """Show which words bear the extra surprisal of one word order.

    The groups' parts add up to that order's ΔS, as `glotlab curve` measures it.
    """
    from glotlab.api.choices import choose_learner, choose_vocab_size
    from glotlab.api.order import split_delta
    from glotlab.api.user_text import Preparation, Reading
    from glotlab.cli import order

    rule = once("--perturbation", perturbation, "Explain one at a time, or compare them with `glotlab curve`")
    reading = Reading(print_note, language or (), encoding, column)
    chosen = choose_learner(learner, layers, width, order.parse_settings(settings))
    preparation = Preparation(reading, choose_vocab_size(vocab_size, chosen), split, aligned)
    with order.executor_for(chosen) as executor:
        parts = split_delta(files, preparation, chosen, by, theta, rule, seed or 0, executor, repeats)
    if as_json:
        order.print_rows(parts)
    else:
        order.print_parts(parts, repeated=bool(repeats))


@commands.add("glotlab freedom korean.conllu")
def freedom(
    files: Annotated[list[Path], argument("FILE...", "A CoNLL-U file or a treebank's folder for each language.")],
    as_json: Json = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Measure how free a treebank's word order is."""
    from glotlab.api.order import freedom_table
    from glotlab.api.user_text import Reading
    from glotlab.cli import order

    measures = freedom_table(files, Reading(print_note, encoding=encoding))
    (order.print_rows if as_json else order.print_freedom)(measures)


@commands.add("glotlab perturb english.txt --theta 0", "glotlab perturb korean.conllu --perturbation head_first")
def perturb(
    file: Text,
    theta: Annotated[float | None, option("--theta T", f"The Mallows θ to reorder by. {THETA}")] = None,
    perturbation: OnePerturbation = None,
    seed: Annotated[int, option("--seed N", "The seed of the permutations.", min=0)] = 0,
    language: Annotated[
        str, option("--language CODE", "Follow this language's spelling, and draw the pipeline's permutations.", TEXT)
    ] = "",
    encoding: Encoding = "utf-8",
    column: Column = None,
) -> None:
    """Print a text cleaned and reordered, one sentence on each line.

    Give either --theta or --perturbation. `--perturbation original` only cleans the text.
    """
    from glotlab.api.choices import OneOrder
    from glotlab.api.order import reordered
    from glotlab.api.user_text import Reading

    order = OneOrder.of(once("--perturbation", perturbation, "Run the command once for each"), theta, None)
    reading = Reading(print_note, encoding=encoding, column=column)
    print(*reordered(file, order, seed, language, reading)["text"], sep="\n")


@commands.add("glotlab score data/checkpoints/en/original_seed0_vocab4000 english.txt")
def score(
    checkpoint: Annotated[Path, argument("CHECKPOINT", "A trained model's folder, as in a study's data/checkpoints.")],
    file: Text,
    as_is: Annotated[bool, option("--as-is", "Do not reorder the text as the model's training text was.")] = False,
    end_token: Annotated[bool, option("--end-token", "Add a row for the end of each sentence.")] = False,
    perturbation: Annotated[
        list[str] | None, option("--perturbation RULE", "The model's order, if it is FILE.py:FUNCTION or copy:PATH.")
    ] = None,
    module: Annotated[str | None, option("--module NETWORK", "The model's network, if it is FILE.py:CLASS.")] = None,
    encoding: Encoding = "utf-8",
    column: Column = None,
) -> None:
    """Print each word's surprisal under a trained model, in nats, as CSV."""
    from glotlab.api.trained_model import load_checkpoint, word_table
    from glotlab.api.user_text import Reading
    from glotlab.cli.order import print_words

    rule = once("--perturbation", perturbation, "Name the one that the model learned")
    reading, loaded = Reading(print_note, encoding=encoding, column=column), load_checkpoint(checkpoint, module)
    print_words(word_table(loaded, file, reading, rule, as_is=as_is, end_token=end_token))
