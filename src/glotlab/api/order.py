"""The public functions on word order: `curve`, `explain`, `perturb` and `freedom`.

`choices` checks their arguments, `user_text` reads and splits the texts, `order.learning` trains and scores the models,
and `order.curves` turns the scores into ΔS and its intervals.
"""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd

from glotlab.api.arguments import is_count, listed
from glotlab.api.choices import (
    LEARNER,
    PERTURBATION,
    PRETRAINED,
    SETTINGS,
    Perturbation,
    WordOrder,
    choose_cleaning,
    choose_curve,
    choose_executor,
    choose_learner,
    choose_order,
    choose_seeds,
    choose_unit,
    choose_vocab_size,
    name_perturbations,
    own_rules,
)
from glotlab.api.pretrained import PretrainedModel, check_moves_words, sample_of
from glotlab.api.user_text import (
    ALIGNED,
    SPLIT,
    Text,
    TextReader,
    Texts,
    by_name,
    prepare_languages,
)
from glotlab.errors import InputError
from glotlab.learners.devices import leaving_torch_as_it_was
from glotlab.learners.protocol import HistoryRow
from glotlab.learners.registry import name_of
from glotlab.messages import Notes, Option, Routine, with_notes
from glotlab.order.breakdown import GROUPINGS, TAGGINGS, breakdown_table, word_tags
from glotlab.order.competence import gap_rows, losing_note, scores_with_trigram
from glotlab.order.curves import POINT, model_table, point_table, sentence_table
from glotlab.order.freedom import freedom_notes, measure_freedom
from glotlab.order.learning import fit_and_score, other_choices, sentence_scores, without_end_token
from glotlab.order.learning_curves import areas, history_table, learning_curves, mean_areas, with_controls
from glotlab.order.permutations import Permuter
from glotlab.order.perturbed import Perturber
from glotlab.order.repeats import KEEPS_ITS_SPLITS
from glotlab.order.rules import tree_rule, unit_of, variants_of
from glotlab.order.variants import ModelSpec, Variant
from glotlab.pipeline.own_rules import load_rule
from glotlab.pipeline.params import default
from glotlab.report.wording import span
from glotlab.text.cleaning import Cleaner, CleaningConfig
from glotlab.text.corpus import CleanedFile
from glotlab.text.documents import COMMON_DOCUMENTS
from glotlab.text.folders import check_one_text
from glotlab.text.tokens import encode, parse_tokenizer, train_tokenizers, with_markers
from glotlab.text.treebank import Tree, describe_unparsed
from glotlab.text.words import with_spaces

BY = Option("--by", "by")
PRETRAINED_SENTENCES = 1000
SENSITIVITY = "Its ΔS measures sensitivity to word order, and not learnability: it was not trained on these orders."
# The point table's columns for ΔS, and their names in the result of `curve`.
DELTA_COLUMNS = {"delta": "delta", "delta_low": "low", "delta_high": "high", "interval_covers": "interval_covers"}
MEAN_AREA_COLUMNS = {"auc_delta": "mean_auc_delta", "auc_delta_low": "mean_auc_low", "auc_delta_high": "mean_auc_high"}
RULE_COLUMNS = ["control", "words_changed", "sentences_changed", "sentences_skipped"]


def curve(
    texts: Texts,
    *,
    theta: float | Iterable[float] | None = None,
    perturbation: Perturbation | Iterable[Perturbation] | None = None,
    unit: str = "word",
    learner: str = "ngram",
    pretrained: str | os.PathLike[str] | None = None,
    seed: int | Iterable[int] = 0,
    repeats: int | None = None,
    vocab_size: int | None = None,
    prefix_space: bool = True,
    end_token: bool = True,
    layers: int | None = None,
    width: int | None = None,
    settings: Mapping[str, object] | None = None,
    aligned: bool = False,
    common_documents: bool = False,
    split: Sequence[int] | None = None,
    language: str | Iterable[str] | None = None,
    keep_case: bool = False,
    keep_punctuation: bool = False,
    encoding: str = "utf-8",
    column: str | None = None,
) -> pd.DataFrame:
    """Train a model on each order of each text, and return how much more surprisal it has than on the original order.

    The orders are the original, the reversal, a Mallows permutation for each `theta`, and each `perturbation`.

    Parameters
    ----------
    texts : path, list of paths, list of str, or dict
        A file or folder for each language, a list of sentences, or a dict from language to a path or to sentences.
    theta : float or list of float, optional
        The Mallows θ. A large θ keeps the order, 0 makes it random, and a negative θ tends to reverse it. The default
        is 0, ±0.28, ±1 and ±2.5, or only 0 if `perturbation` is given.
    perturbation : str, callable, or a list of them, optional
        Further orders. Each is a name such as "head_first", "FILE.py:FUNCTION", "copy:PATH" for a reordered copy of
        the text, or a function `rule(words, rng)` that returns the words' new order, new words, or None to skip the
        sentence. A rule with a control, such as "word_hop", is measured against that. See docs/word-order.md.
    unit : {"word", "subword"}, default "word"
        What the orders move.
    learner : str, default "ngram"
        "ngram", "transformer", "lstm", "FILE.py:CLASS", or the path of a `transformers` config.json.
    pretrained : str or path, optional
        Train nothing, and score each order with this causal model of `transformers`, a folder or a name on the hub. It
        gets up to 1,000 sentences as they are written, or the test size of `split`. Its ΔS measures its sensitivity to
        word order, and not learnability.
    seed : int or list of int, default 0
        The seed of the permutations and of training. Several seeds share one split.
    repeats : int, optional
        Run this many consecutive seeds. Each but seed 0 draws its own split, as with `redraw_split` in params.yaml.
        Use it for an interval that you will quote.
    vocab_size : int, optional
        The tokenizer's size, if the text can fill it. The default is 16,000 for the n-gram and 4,000 for the others.
    prefix_space : bool, default True
        Give a sentence's first word a leading space, like the others. Without it, a word that is moved to or from the
        start gets other tokens, which makes forward and reversed orders differ.
    end_token : bool, default True
        Count the end-of-sentence token in the surprisal.
    layers : int, optional
        The number of layers of a transformer or an LSTM.
    width : int, optional
        The width of a transformer or an LSTM.
    settings : dict, optional
        Changes to the learner's section of params.yaml, such as {"epochs": 6}.
    aligned : bool, default False
        Take the same lines of line-parallel texts.
    common_documents : bool, default False
        Use only the documents that every text has: files or zip members of one name, and their chapters.
    split : tuple of three int, optional
        The numbers of training, validation and test sentences. By default they fit the smallest text. A text with its
        own splits keeps them, and any other is split by document or by sentence. With `split` and the pipeline's
        `vocab_size`, the results equal the pipeline's for the same languages.
    language : str or list of str, optional
        The language whose spelling the cleaning follows, for all texts or for each. By default it is a text's key in
        the dict, or the language that its file is named after.
    keep_case, keep_punctuation : bool, default False
        Leave these in the text.
    encoding : str, default "utf-8"
        The encoding of files with no byte-order mark.
    column : str, optional
        The name or number of the text column, if a file is a table.

    Returns
    -------
    pandas.DataFrame
        A row for each model, named by `language`, `perturbation`, `theta` and `seed`. `surprisal` is in nats per test
        token, and `delta` is ΔS, its excess over the original order's. `low` and `high` are a 95% interval over the
        test sentences. `mean_delta`, `mean_low` and `mean_high` are the same over all seeds, and
        `mean_interval_covers` says which random draws that interval includes. For a neural learner, `ngram_surprisal`
        is a trigram's on the same tokens, and a warning says where the trigram is better. Its `auc` is the mean
        validation loss over training, `auc_delta` the excess over the control's, and `mean_auc_delta`, `mean_auc_low`
        and `mean_auc_high` that over the seeds. `pandas.DataFrame(attrs["learning"])` has the learning curves. Rules
        add `words_changed`, `sentences_changed`, `sentences_skipped` and any `control`. `attrs["notes"]` has all
        notes and warnings, and `attrs["scale"]` states the learner and the split sizes.

    Raises
    ------
    InputError
        If a text or an argument cannot be used.

    Examples
    --------
    >>> import glotlab
    >>> from importlib.resources import files
    >>> english = files("glotlab") / "resources/europarl-sample/en.txt.gz"
    >>> rows = glotlab.curve(english, theta=[0, 1])
    >>> rows[["perturbation", "theta", "delta", "low", "high"]].round(3)
      perturbation  theta  delta    low   high
    0     original    NaN  0.000  0.000  0.000
    1      mallows    1.0  1.000  0.967  1.032
    2      mallows    0.0  1.351  1.313  1.391
    3      reverse    NaN  0.001 -0.002  0.004
    """
    notes = Notes()
    reader = TextReader(notes.add, listed(language), encoding, column, choose_cleaning(keep_case, keep_punctuation))
    chosen = choose_learner(learner, layers, width, settings)
    learner, vocab_asked, vocab_size = name_of(chosen), vocab_size, choose_vocab_size(vocab_size, chosen)
    perturbations = name_perturbations(listed(perturbation))
    grid = choose_curve(theta, perturbations, seed, repeats)
    extra = {name: one for name, one in perturbations.items() if name not in ("original", "mallows", "reverse")}
    variants = [replace(one, unit=unit_of(one.perturbation, choose_unit(unit))) for one in grid.variants()]
    variants += [variant for one in grid.seeds for variant in variants_of(extra, one, choose_unit(unit))]
    models = [grid.model(learner, vocab_size, variant) for variant in variants]
    originals = [model for model in models if model.variant.perturbation == "original"]

    resamples = default("analysis.resamples", int)
    if pretrained is not None:
        for_training = {
            LEARNER: learner != "ngram",
            SETTINGS: bool(settings),
            Option("--vocab-size", "vocab_size"): vocab_asked is not None,
            Option("--no-prefix-space", "prefix_space"): not prefix_space,
            ALIGNED: aligned,
            COMMON_DOCUMENTS: common_documents,
        }
        if given := [option.name for option, is_given in for_training.items() if is_given]:
            raise InputError(f"nothing is trained with {PRETRAINED.name}, so leave out {', '.join(given)}")
        rows = _pretrained_curve(os.fspath(pretrained), texts, reader, variants, perturbations, split, end_token)
        return with_notes(rows, notes)
    histories: dict[ModelSpec, Sequence[HistoryRow]] = {}
    tables, losses, gaps, validation_sizes, train_sizes, test_sizes = [], [], [], [], {}, {}
    with leaving_torch_as_it_was(), choose_executor(chosen, len(models)) as executor:
        run = partial(fit_and_score, executor, histories=histories)
        options = {
            "aligned": aligned,
            "common_documents": common_documents,
            "prefix_space": prefix_space,
            "end_token": end_token,
        }
        for name, data in prepare_languages(texts, reader, vocab_size, perturbations, split, **options):
            train_sizes[name], test_sizes[name] = len(data.splits["train"]), len(data.splits["test"])
            validation_sizes.append(len(data.splits["validation"]))
            if grid.redraw_split and not data.repeats:
                notes.add(f"{name} {KEEPS_ITS_SPLITS}. To have them redrawn, join its files into one.")
            scores = scores_with_trigram(data, models, {learner: chosen}, run, vocab_size)
            sentences = sentence_table(name, data.splits["test"], scores)
            corpus_size = data.repeats.corpus_size if data.repeats else None
            tables.append(_rows_with_intervals(sentences, resamples, corpus_size))
            losses.append(history_table(name, {model: histories[model] for model in models}))
            for gap in gap_rows(sentences, resamples, 0, corpus_size):
                last_losses = [histories[model][-1].train_loss if histories[model] else math.nan for model in originals]
                gaps.append(gap | {"train_loss": fmean(last_losses)})

    learning = [table for table in losses if len(table)]
    validation = f", {span(validation_sizes)} validation" if learning else ""
    sizes = f"{span(train_sizes.values())} training{validation} and {span(test_sizes.values())} test sentences"
    choices = "".join(f", {choice}" for choice in other_choices(prefix_space, end_token))
    notes.add(Routine(scale := f"This run: {learner}, {sizes} a language{choices}."))
    if len(set(train_sizes.values())) > 1:
        notes.add(_unequal_sizes_warning(train_sizes))
    if gaps and (losing := losing_note(pd.DataFrame(gaps), chosen)):
        notes.add(losing)
    rows = pd.concat(tables, ignore_index=True)
    if learning:
        rows = _with_learning(rows, pd.concat(learning, ignore_index=True))
    rows.attrs["scale"] = scale
    return with_notes(rows, notes)


def _pretrained_curve(
    name: str,
    texts: Texts,
    reader: TextReader,
    variants: Sequence[Variant],
    perturbations: Mapping[str, Perturbation],
    split: Sequence[int] | None,
    end_token: bool,
) -> pd.DataFrame:
    for variant in variants:
        check_moves_words(variant)
    most = listed(split)[-1] if split else PRETRAINED_SENTENCES
    if not is_count(most) or most < 2:
        raise InputError(f"{SPLIT.name} is {split!r}, but must end in the number of sentences to score, 2 or more")
    samples = {language: sample_of(text, reader, perturbations, most) for language, text in by_name(texts).items()}
    model, tables = PretrainedModel.load(name, reader.note), []
    for language, perturber in samples.items():
        scores = {}
        for variant in variants:
            own = model.sentence_scores(perturber, variant)
            scores[ModelSpec(name, own.vocab_size, variant)] = own if end_token else without_end_token(own)
        sentences = sentence_table(language, perturber.splits["test"], scores)
        tables.append(_rows_with_intervals(sentences, default("analysis.resamples", int), None))
    rows = pd.concat(tables, ignore_index=True)
    sizes = span(len(perturber.splits["test"]) for perturber in samples.values())
    choices = "".join(f", {choice}" for choice in other_choices(True, end_token))
    rows.attrs["scale"] = f"This run: the pretrained {name}, {sizes} sentences a language{choices}."
    reader.note(Routine(f"{rows.attrs['scale']} {SENSITIVITY}"))
    return rows


def _rows_with_intervals(sentences: pd.DataFrame, resamples: int, corpus_size: int | None) -> pd.DataFrame:
    """A row for each model of one language, with its own ΔS and with the mean ΔS over the seeds."""
    each_seed = pd.concat(point_table(own, resamples, 0).assign(seed=seed) for seed, own in sentences.groupby("seed"))
    each_seed = each_seed[[*POINT, "seed", *DELTA_COLUMNS, "ngram_surprisal"]].rename(columns=DELTA_COLUMNS)
    means = point_table(sentences, resamples, 0, corpus_size).filter([*POINT, *DELTA_COLUMNS, *RULE_COLUMNS])
    means = means.rename(columns={old: f"mean_{new}" for old, new in DELTA_COLUMNS.items()})
    rows = model_table(sentences).merge(each_seed, "left").merge(means, "left")
    last = ["interval_covers", "mean_interval_covers", "ngram_surprisal"]
    rows = rows[[*rows.columns.drop(last), *last]]
    return rows if "ngram_nats" in sentences else rows.drop(columns="ngram_surprisal")


def _with_learning(rows: pd.DataFrame, losses: pd.DataFrame) -> pd.DataFrame:
    """Add the areas under the learning curves. `attrs` gets the curves as records: a frame breaks `concat`."""
    losses, key = with_controls(losses, rows), ["language", *POINT]
    by_model = areas(losses)
    means = mean_areas(by_model).rename(columns=MEAN_AREA_COLUMNS)[[*key, *MEAN_AREA_COLUMNS.values()]]
    rows = rows.merge(by_model[[*key, "seed", "auc", "auc_delta"]], "left").merge(means, "left")
    rows.attrs["learning"] = learning_curves(losses).to_dict("records")
    return rows


def _unequal_sizes_warning(train_sizes: Mapping[str, int]) -> str:
    sizes = ", ".join(f"{language} {size:,}" for language, size in train_sizes.items())
    fix = f"To make them equal, ask {SPLIT.name} for {min(train_sizes.values())} training sentences, or leave it out"
    return f"The training splits differ in size ({sizes}), which may explain what differs in ΔS. {fix}."


def explain(
    texts: Texts,
    *,
    by: str = "position",
    theta: float | None = None,
    perturbation: Perturbation | None = None,
    learner: str = "ngram",
    seed: int | Iterable[int] = 0,
    repeats: int | None = None,
    vocab_size: int | None = None,
    prefix_space: bool = True,
    end_token: bool = True,
    layers: int | None = None,
    width: int | None = None,
    settings: Mapping[str, object] | None = None,
    aligned: bool = False,
    common_documents: bool = False,
    split: Sequence[int] | None = None,
    language: str | Iterable[str] | None = None,
    keep_case: bool = False,
    keep_punctuation: bool = False,
    encoding: str = "utf-8",
    column: str | None = None,
) -> pd.DataFrame:
    """Split the ΔS of one order among groups of words: by `upos`, `deprel`, `position` or `frequency`.

    Parameters
    ----------
    texts : path, list of paths, list of str, or dict
        The text of each language, as in `curve`.
    by : {"position", "frequency", "upos", "deprel"}, default "position"
        Group words by their place in the original sentence, their count in the training split, or a treebank's tags.
    theta : float, optional
        The Mallows θ to explain. It is 0 if neither this nor `perturbation` is given.
    perturbation : str or callable, optional
        The order to explain instead of a θ, in any form that `curve` takes.
    learner, vocab_size, prefix_space, end_token, layers, width, settings
        The model and its measure, as in `curve`.
    seed, repeats
        The runs to average, as in `curve`.
    aligned, common_documents, split, language, keep_case, keep_punctuation, encoding, column
        How the texts are read and split, as in `curve`.

    Returns
    -------
    pandas.DataFrame
        A row for each `language` and `group`. The end token is a group of its own. A language's `delta` values add up
        to the ΔS of `curve`. `low` and `high` are a 95% interval over the draws that `interval_covers` names. `share`
        is `delta` divided by ΔS, or NaN if the interval of ΔS includes zero. `per_word` is the group's extra nats
        divided by its number of `words`.

    Examples
    --------
    >>> import glotlab
    >>> from importlib.resources import files
    >>> english = files("glotlab") / "resources/europarl-sample/en.txt.gz"
    >>> parts = glotlab.explain(english, by="frequency", theta=0)
    >>> parts[["group", "words", "delta"]].round(3)
               group  words  delta
    0         unseen    550  0.009
    1              1    338  0.023
    2         2 to 9   1453  0.095
    3       10 to 99   4262  0.390
    4     100 to 999   4020  0.384
    5  1,000 or more   5619  0.418
    6      end token    697  0.032
    """
    notes = Notes()
    reader = TextReader(notes.add, listed(language), encoding, column, choose_cleaning(keep_case, keep_punctuation))
    chosen = choose_learner(learner, layers, width, settings)
    learner, vocab_size = name_of(chosen), choose_vocab_size(vocab_size, chosen)
    if by not in GROUPINGS:
        raise InputError(f"{BY.name} is {by!r}, but must be one of {', '.join(GROUPINGS)}")
    if theta is None and perturbation in (None, "mallows"):
        theta = 0.0
    order = choose_order(perturbation, theta)
    if order.name == "original":
        raise InputError(f"the original order has no ΔS to explain. Give another {PERTURBATION}")
    models = [
        ModelSpec(learner, vocab_size, variant, repeat=one if repeats else 0)
        for one in choose_seeds(seed, repeats)
        for variant in (Variant("original", None, one), order.variant(one))
    ]

    tables, perturbations = [], {order.name: order.perturbation}
    with leaving_torch_as_it_was(), choose_executor(chosen, len(models)) as executor:
        run = partial(fit_and_score, executor)
        options = {
            "aligned": aligned,
            "common_documents": common_documents,
            "prefix_space": prefix_space,
            "end_token": end_token,
        }
        for name, data in prepare_languages(texts, reader, vocab_size, perturbations, split, **options):
            if by in TAGGINGS and by not in word_tags(data):
                raise InputError(f"{BY.set_to(by)} needs a treebank with those tags, and {name} has none")
            if data.perturbed(models[-1].variant).is_rewritten:
                raise InputError(f"{order.name} changes the words or has a control, so its ΔS cannot be split by word")
            scores = sentence_scores(data, models, {learner: chosen}, run)
            tables.append(breakdown_table(name, data, scores).query("by == @by"))
    return with_notes(pd.concat(tables, ignore_index=True), notes)


def perturb(
    text: Text,
    *,
    theta: float | None = None,
    perturbation: Perturbation | None = None,
    unit: str = "word",
    seed: int = 0,
    language: str = "",
    keep_case: bool = False,
    keep_punctuation: bool = False,
    encoding: str = "utf-8",
    column: str | None = None,
) -> pd.DataFrame:
    """Clean a file or a list of sentences, and reorder its words.

    Parameters
    ----------
    text : path or list of str
        A file, or sentences.
    theta : float, optional
        The Mallows θ to reorder by. Give either this or `perturbation`.
    perturbation : str or callable, optional
        The order to apply, in any form that `curve` takes. "original" only cleans the text.
    unit : {"word", "subword"}, default "word"
        What the order moves. Subwords are those of a tokenizer that is trained on this text, and are shown with spaces
        between them and Ġ at the start of each word.
    seed : int, default 0
        The seed of the permutations.
    language : str, optional
        Follow this language's spelling, and draw the permutations that the pipeline draws for it. By default it is
        the language that the file is named after, if that has spelling rules of its own.
    keep_case, keep_punctuation, encoding, column
        How the file is read, as in `curve`.

    Returns
    -------
    pandas.DataFrame
        A row for each sentence that cleaning and the rule kept: its number from 1 in `sentence`, the cleaned
        `original`, and the reordered `text`.

    Examples
    --------
    >>> import glotlab
    >>> glotlab.perturb(["The cat sat."], perturbation="reverse")
       sentence     original         text
    0         1  the cat sat  sat cat the
    """
    notes = Notes()
    reader = TextReader(notes.add, encoding=encoding, column=column)
    order = choose_order(perturbation, theta, unit)
    language = language or reader.language_in_name(text)
    read = partial(reader.read, cleaning=choose_cleaning(keep_case, keep_punctuation), language=language)
    whole = read(text)
    cleaned, permuter = text_permuter(whole, "train", order, seed, language, partial(read, is_copy=True), notes.add)
    sentences = list(cleaned.sentences.values())
    if order.unit == "word":
        reordered = list(map(with_spaces, permuter.permute_words(sentences, "train")))
    else:
        size = default("tokenizer.vocab_size", int)
        tokenizer = parse_tokenizer(
            with_markers(train_tokenizers(list(whole.sentences.values()), [size])[size], cleaned.markers)
        )
        moved = permuter.permute(encode(tokenizer, sentences), "train")
        pieces = np.split(moved.ids, np.cumsum(moved.lengths)[:-1])
        reordered = [" ".join(str(tokenizer.id_to_token(number)) for number in ids.tolist()) for ids in pieces]
    columns = {
        "sentence": list(cleaned.sentences),
        "original": [with_spaces(whole.sentences[number]) for number in cleaned.sentences],
        "text": reordered,
    }
    return with_notes(pd.DataFrame(columns), notes)


def text_permuter(
    cleaned: CleanedFile,
    split: str,
    order: WordOrder,
    seed: int,
    language: str,
    read_copy: Callable[[Path], CleanedFile],
    note: Callable[[str], None],
    keys: Mapping[int, str] | None = None,
) -> tuple[CleanedFile, Permuter]:
    """The sentences that the order applies to, and their permuter, with the random draws of the split named `split`.

    A rule may rewrite the sentences, which then have no trees, or leave some out. With `keys`, by the
    sentences' numbers, each sentence draws by its key instead.
    """
    if tree_rule(order.name) and (unparsed := describe_unparsed(list(cleaned.trees.values()))):
        note(f"the text {unparsed}")
        parsed = {number: tree for number, tree in cleaned.trees.items() if tree.is_parsed}
        cleaned = replace(cleaned, sentences={number: cleaned.sentences[number] for number in parsed}, trees=parsed)
    sentences, trees = list(cleaned.sentences.values()), list(cleaned.trees.values())
    load = partial(load_rule, language=language, original=lambda: sentences, read=read_copy)
    rules = own_rules({order.name: order.perturbation}, load)
    own_keys = [keys[number] for number in cleaned.sentences] if keys else []
    clean_word = Cleaner(cleaned.cleaning, cleaned.spelling).one_word if cleaned.cleaning else str
    perturbed = Perturber(language, {split: sentences}, {split: trees}, rules, clean_word, note, own_keys)(
        order.variant(seed)
    )
    if perturbed.is_rewritten:
        if skipped := int((~perturbed.kept[split]).sum()):
            note(f"{order.name} skips {skipped:,} of {len(sentences):,} sentences")
        written = dict(zip(compress(cleaned.sentences, perturbed.kept[split]), perturbed.splits[split], strict=True))
        cleaned = replace(cleaned, sentences=written, trees={}, markers=perturbed.markers)
    return cleaned, perturbed.permuter


def freedom(treebanks: Texts, *, encoding: str = "utf-8") -> pd.DataFrame:
    """Measure how free a treebank's word order is.

    Punctuation is removed first, as it is for the models.

    Parameters
    ----------
    treebanks : path, list of paths, or dict
        A CoNLL-U file or a treebank's folder for each language, or a dict from language to path.
    encoding : str, default "utf-8"
        The encoding of files with no byte-order mark.

    Returns
    -------
    pandas.DataFrame
        A row for each `language`. `subject_object_entropy` and `head_direction_entropy` run from 0 bits for a fixed
        order to 1 for a free one, and `dependency_length` is in words. `sentences`, `transitive_clauses` and
        `non_projective` are the counts behind them.

    Examples
    --------
    A treebank in which the subject comes before the object once, and after it once:

    >>> import glotlab
    >>> trees = [
    ...     [("canis", "NOUN", 3, "nsubj"), ("felem", "NOUN", 3, "obj"), ("videt", "VERB", 0, "root")],
    ...     [("murem", "NOUN", 3, "obj"), ("feles", "NOUN", 3, "nsubj"), ("capit", "VERB", 0, "root")],
    ... ]
    >>> with open("latin.conllu", "w") as file:
    ...     for tree in trees:
    ...         for number, (form, upos, head, deprel) in enumerate(tree, start=1):
    ...             print(number, form, "_", upos, "_", "_", head, deprel, "_", "_", sep="\\t", file=file)
    ...         print(file=file)
    >>> glotlab.freedom("latin.conllu")[["language", "subject_object_entropy", "head_direction_entropy"]]
      language  subject_object_entropy  head_direction_entropy
    0    latin                     1.0                     0.0
    """
    notes = Notes()
    reader, cleaning = TextReader(notes.add, encoding=encoding), default("corpus.cleaning", CleaningConfig)
    rows = []
    for name, path in by_name(treebanks).items():
        trees: list[Tree] = []
        for files in reader.parts(path).values():
            for note in check_one_text([file for file in files if isinstance(file, Path)], encoding):
                reader.note_about(name, note)
            trees += [tree for file in files for tree in reader.read(file, cleaning, "").trees.values()]
        measures = measure_freedom(trees)
        if not measures["sentences"]:
            raise InputError(f"{path} has no dependency trees. Give a parsed treebank in CoNLL-U")
        for warning in filter(None, [describe_unparsed(trees), *freedom_notes(trees, measures)]):
            notes.add(f"{name} {warning}")
        rows.append({"language": name, **measures})
    return with_notes(pd.DataFrame(rows), notes)
