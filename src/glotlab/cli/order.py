"""The commands that study word order on the user's own text: `curve`, `explain`, `freedom` and `perturb`.

`glotlab --help` imports this module, so it imports no scientific library until a command runs.
"""

import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import glotlab
from glotlab.api.plots import check_plot, write_plot
from glotlab.cli.options import Commands, Json, argument, once, option
from glotlab.cli.printing import interval, number, print_table, say
from glotlab.errors import InputError
from glotlab.messages import Option

if TYPE_CHECKING:
    import pandas as pd

commands = Commands("Study word order on your own text")

TEXT, MODEL = "Reading the text", "The model"
FORMATS = "It may be lines of text, CoNLL-U, OPUS XML, CSV, TSV, JSON or Parquet."
THETA = "A large θ keeps the order, 0 makes it random, and a negative θ tends to reverse it."
PERTURBATIONS = (
    "Any text takes reverse, even_odd, local_N, partial_reverse, fresh_shuffle, marked_reverse and "
    "marked_partial_reverse. A treebank also takes word_hop, token_hop, head_first, head_last, swap_RELATION, "
    "shuffle_dependents and projective. FILE.py:FUNCTION is your own rule, and copy:PATH a reordered copy of the text."
)
FREEDOM_LEGEND = (
    "Subject/object and head direction are entropies in bits: 0 is a fixed order, and 1 a free one. The first rests "
    "on the clauses that have both. The arc length is the mean distance in words from a word to its head."
)

Text = Annotated[Path, argument("FILE", f"The text. {FORMATS}")]
Texts = Annotated[list[Path], argument("FILE", f"A file or folder for each language. {FORMATS}")]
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

Unit = Annotated[str, option("--unit UNIT", "Move each word, or each subword.")]

KeepCase = Annotated[bool, option("--keep-case", "Do not lowercase the text.", TEXT)]
KeepPunctuation = Annotated[bool, option("--keep-punctuation", "Do not remove punctuation.", TEXT)]
Encoding = Annotated[str, option("--encoding NAME", "The encoding of files with no byte-order mark.", TEXT)]
Column = Annotated[str | None, option("--column NAME", "The text column's name or number.", TEXT)]
Languages = Annotated[
    list[str] | None,
    option("--language CODE", "Follow this language's spelling. Give it once, or once for each file.", TEXT),
]
Aligned = Annotated[bool, option("--aligned", "Take the same lines of line-parallel files.", TEXT)]
CommonDocuments = Annotated[bool, option("--common-documents", "Use only the documents that every text has.", TEXT)]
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
NoPrefixSpace = Annotated[bool, option("--no-prefix-space", "Give a sentence's first word no leading space.", MODEL)]
NoEndToken = Annotated[bool, option("--no-end-token", "Leave the end-of-sentence token out of the surprisal.", MODEL)]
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
    unit: Unit = "word",
    seed: Seeds = None,
    repeats: Repeats = None,
    plot: Annotated[Path | None, option("--plot FILE", "Also draw the curves in a .png, .pdf or .svg file.")] = None,
    plot_learning: Annotated[
        Path | None, option("--plot-learning FILE", "Also draw a neural learner's learning curves in such a file.")
    ] = None,
    as_json: Json = False,
    learner: LearnerName = "ngram",
    pretrained: Annotated[
        str | None,
        option(
            "--pretrained MODEL",
            "Train nothing, and measure how sensitive this model of transformers is to each order. "
            "It gets up to 1,000 sentences, or the test size of --split.",
            MODEL,
        ),
    ] = None,
    vocab_size: VocabSize = None,
    no_prefix_space: NoPrefixSpace = False,
    no_end_token: NoEndToken = False,
    layers: Layers = None,
    width: Width = None,
    settings: Settings = None,
    aligned: Aligned = False,
    common_documents: CommonDocuments = False,
    split: Split = None,
    language: Languages = None,
    keep_case: KeepCase = False,
    keep_punctuation: KeepPunctuation = False,
    encoding: Encoding = "utf-8",
    column: Column = None,
) -> None:
    """Measure how much harder a text is to learn as its word order is disturbed.

    A model is trained on the original order, on the reversed one, and on each θ and perturbation. ΔS is its surprisal
    on test sentences minus that of the original order's model, in nats per token.
    """
    check_plot(plot)
    check_plot(plot_learning, Option("--plot-learning", "plot_learning"))
    if plot_learning and learner == "ngram":
        raise InputError("--plot-learning needs a learner that is trained in steps. Give --learner transformer")
    rows = glotlab.curve(
        files,
        theta=theta,
        perturbation=perturbation,
        unit=unit,
        learner=learner,
        pretrained=pretrained,
        seed=seed or 0,
        repeats=repeats,
        vocab_size=vocab_size,
        prefix_space=not no_prefix_space,
        end_token=not no_end_token,
        layers=layers,
        width=width,
        settings=parse_settings(settings),
        aligned=aligned,
        common_documents=common_documents,
        split=split,
        language=language,
        keep_case=keep_case,
        keep_punctuation=keep_punctuation,
        encoding=encoding,
        column=column,
    )
    points = _mean_over_seeds(rows)
    if as_json:
        print_records(_with_learning_curves(rows))
    else:
        _print_curves(points, repeated=bool(repeats or pretrained))  # Nothing is split for a pretrained model.
        _print_rules(points)
        _print_areas(points)
    if plot:
        _plot_curves(points, rows.attrs["scale"], plot)
    if plot_learning:
        _plot_learning(rows, plot_learning)


def _mean_over_seeds(rows: "pd.DataFrame") -> "pd.DataFrame":
    """A row for each language and order, with the column names of the pipeline's point table."""
    by_order = rows.groupby(["language", "perturbation", "theta"], dropna=False)
    means = {name: by_order[name].transform("mean") for name in ("surprisal", "ngram_surprisal", "auc") if name in rows}
    points = rows.assign(
        **means,
        control=rows.get("control", "original"),
        seeds=rows["seed"].nunique(),
        delta=rows["mean_delta"],
        delta_low=rows["mean_low"],
        delta_high=rows["mean_high"],
        interval_covers=rows["mean_interval_covers"],
    )
    return points.query("seed == seed.min()")


def _with_learning_curves(rows: "pd.DataFrame") -> "pd.DataFrame":
    """Give each row of a neural learner its order's curve, which is a mean over the seeds."""
    if "learning" not in rows.attrs:
        return rows
    curves: dict[tuple[str, ...], list[dict[str, float]]] = {}
    for point in rows.attrs["learning"]:
        values = {name: value for name, value in point.items() if name.startswith(("tokens", "validation", "delta"))}
        curves.setdefault(_order_of(point), []).append(values)
    own_curves: list[Any] = [curves[_order_of(row)] for row in rows.to_dict("records")]
    return rows.assign(learning=own_curves)


def _order_of(row: Mapping[Any, Any]) -> tuple[str, ...]:
    return row["language"], _order_label(row["perturbation"], row["theta"])


def _print_curves(points: "pd.DataFrame", *, repeated: bool) -> None:
    trigram = ["trigram"] if "ngram_surprisal" in points else []
    rows = [
        [
            row["language"],
            str(row["vocab_size"]),
            _order_label(row["perturbation"], row["theta"]),
            number(row["surprisal"], 3),
            *(number(row["ngram_surprisal"], 3) for _ in trigram),
            number(row["delta"], 3),
            "" if row["perturbation"] == row["control"] else interval(row["delta_low"], row["delta_high"], 3),
        ]
        for row in points.to_dict("records")
    ]
    headings = ["language", "vocabulary", "order", "surprisal", *trigram, "ΔS", "95% interval"]
    print_table(headings, rows, "<><".ljust(len(headings), ">"))
    control = "the original order's" if (points["control"] == "original").all() else "that of the order's control"
    print(f"Surprisal is in nats per token, and ΔS is how much it exceeds {control}.", file=sys.stderr)
    _print_what_intervals_cover(points[points["perturbation"] != "original"], repeated)


def _print_rules(points: "pd.DataFrame") -> None:
    if "words_changed" not in points:
        return
    rules = points[points["words_changed"].notna() & (points["perturbation"] != points["control"])]
    shares = "words_changed", "sentences_changed", "sentences_skipped"
    rows = [
        [row["language"], row["perturbation"], row["control"], *(f"{row[name]:.1%}" for name in shares)]
        for row in rules.to_dict("records")
    ]
    print()
    print_table(["language", "rule", "control", "words", "sentences", "skipped"], rows, "<<<>>>")
    print("These are the shares of test words and sentences that a rule changes, and that it skips.", file=sys.stderr)


def _print_areas(points: "pd.DataFrame") -> None:
    if "auc" not in points:
        return
    has_seeds = bool(points["seeds"].max() > 1)
    headings = ["language", "order", "AUC", "minus the control's", "95% interval"][: 4 + has_seeds]
    rows = []
    for row in points.to_dict("records"):
        bounds = "" if row["perturbation"] == row["control"] else interval(row["mean_auc_low"], row["mean_auc_high"], 3)
        numbers = number(row["auc"], 3), number(row["mean_auc_delta"], 3), bounds
        rows.append([row["language"], _order_label(row["perturbation"], row["theta"]), *numbers][: len(headings)])
    print()
    print_table(headings, rows, "<<".ljust(len(headings), ">"))
    covers = "Its interval is over the seeds." if has_seeds else "For an interval, give --repeats or several of --seed."
    print(f"AUC is the mean validation loss in the course of training. {covers}", file=sys.stderr)


def _plot_learning(rows: "pd.DataFrame", file: Path) -> None:
    import pandas as pd

    from glotlab.report.order.learning_figure import learning_figure

    curves = pd.DataFrame(rows.attrs["learning"])
    write_plot(learning_figure(curves, rows.attrs["scale"]), file)


def _plot_curves(points: "pd.DataFrame", scale: str, plot: Path) -> None:
    from glotlab.order.curves import word_curves
    from glotlab.report.order.topics.disorder import delta_figure

    write_plot(delta_figure(word_curves(points.assign(unit="word")), {}, scale), plot)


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
    no_prefix_space: NoPrefixSpace = False,
    no_end_token: NoEndToken = False,
    layers: Layers = None,
    width: Width = None,
    settings: Settings = None,
    aligned: Aligned = False,
    common_documents: CommonDocuments = False,
    split: Split = None,
    language: Languages = None,
    keep_case: KeepCase = False,
    keep_punctuation: KeepPunctuation = False,
    encoding: Encoding = "utf-8",
    column: Column = None,
) -> None:
    """Show which words bear the extra surprisal of one word order.

    The groups' parts add up to that order's ΔS, as `glotlab curve` measures it.
    """
    rule = once("--perturbation", perturbation, "Explain one at a time, or compare them with `glotlab curve`")
    parts = glotlab.explain(
        files,
        by=by,
        theta=theta,
        perturbation=rule,
        learner=learner,
        seed=seed or 0,
        repeats=repeats,
        vocab_size=vocab_size,
        prefix_space=not no_prefix_space,
        end_token=not no_end_token,
        layers=layers,
        width=width,
        settings=parse_settings(settings),
        aligned=aligned,
        common_documents=common_documents,
        split=split,
        language=language,
        keep_case=keep_case,
        keep_punctuation=keep_punctuation,
        encoding=encoding,
        column=column,
    )
    if as_json:
        print_records(parts)
    else:
        _print_parts(parts, repeated=bool(repeats))


def _print_parts(parts: "pd.DataFrame", *, repeated: bool) -> None:
    for language, own in parts.groupby("language", sort=False):
        first, total = own.iloc[0], own["delta"].sum()
        if language != parts["language"].iloc[0]:
            print()
        order = _order_label(first["perturbation"], first["theta"])
        say(f"{language}, {first['learner']}, {order}: ΔS = {total:.3f} nats per token")
        rows = [
            [
                row["group"],
                f"{row['words']:,}",
                number(row["delta"], 3),
                interval(row["low"], row["high"], 3),
                "" if math.isnan(row["share"]) else f"{row['share']:z.0%}",
                "" if math.isnan(row["per_word"]) else number(row["per_word"], 2),
            ]
            for row in own.to_dict("records")
        ]
        print_table([first["by"], "words", "ΔS", "95% interval", "share", "nats per word"], rows, "<>>>>>")
    if parts["share"].isna().any():
        print("There are no shares where the interval of the whole ΔS includes zero.", file=sys.stderr)
    _print_what_intervals_cover(parts, repeated)


@commands.add("glotlab freedom korean.conllu")
def freedom(
    files: Annotated[list[Path], argument("FILE", "A CoNLL-U file or a treebank's folder for each language.")],
    as_json: Json = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Measure how free a treebank's word order is."""
    measures = glotlab.freedom(files, encoding=encoding)
    if as_json:
        print_records(measures)
        return
    rows = [
        [
            row["language"],
            number(row["subject_object_entropy"], 3),
            f"{row['transitive_clauses']:,}",
            number(row["head_direction_entropy"], 3),
            number(row["dependency_length"], 3),
            f"{row['sentences']:,}",
            f"{row['non_projective']:,}",
        ]
        for row in measures.to_dict("records")
    ]
    headings = ["subject/object", "clauses", "head direction", "arc length", "sentences", "non-projective"]
    print_table(["language", *headings], rows, "<>>>>>>")
    print(FREEDOM_LEGEND, file=sys.stderr)


@commands.add("glotlab perturb english.txt --theta 0", "glotlab perturb korean.conllu --perturbation head_first")
def perturb(
    file: Text,
    theta: Annotated[float | None, option("--theta T", f"The Mallows θ to reorder by. {THETA}")] = None,
    perturbation: OnePerturbation = None,
    unit: Unit = "word",
    seed: Annotated[int, option("--seed N", "The seed of the permutations.", min=0)] = 0,
    language: Annotated[
        str, option("--language CODE", "Follow this language's spelling, and draw the pipeline's permutations.", TEXT)
    ] = "",
    keep_case: KeepCase = False,
    keep_punctuation: KeepPunctuation = False,
    encoding: Encoding = "utf-8",
    column: Column = None,
) -> None:
    """Print a text cleaned and reordered, one sentence on each line.

    Give either --theta or --perturbation. `--perturbation original` only cleans the text.
    """
    rule = once("--perturbation", perturbation, "Run the command once for each")
    sentences = glotlab.perturb(
        file,
        theta=theta,
        perturbation=rule,
        unit=unit,
        seed=seed,
        language=language,
        keep_case=keep_case,
        keep_punctuation=keep_punctuation,
        encoding=encoding,
        column=column,
    )
    print(*sentences["text"], sep="\n")


def parse_settings(assignments: Sequence[str] | None) -> dict[str, object]:
    """Parse the `KEY=VALUE` pairs of `--set`. A value is YAML, as in params.yaml."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    settings = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        try:
            settings[key.strip()] = YAML(typ="safe", pure=True).load(value)
        except YAMLError:
            equals = ""
        if not equals:
            raise InputError(f"--set is {assignment!r}, but must be a key and a value, such as epochs=6")
    return settings


def print_records(rows: "pd.DataFrame") -> None:
    print(rows.to_json(orient="records", indent=2, force_ascii=False))


def _print_what_intervals_cover(rows: "pd.DataFrame", repeated: bool) -> None:
    for covers, own in rows.groupby("interval_covers", sort=False):
        which = "" if len(own) == len(rows) else f" of {', '.join(own['language'].unique())}"
        advice = "" if repeated else " With --repeats they cover the split too."
        print(f"The intervals{which} cover the choice of {covers}.{advice}", file=sys.stderr)


def _order_label(perturbation: str, theta: float) -> str:
    return perturbation if math.isnan(theta) else f"θ = {theta:g}"
