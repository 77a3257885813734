"""The public function `pairs`: how often a model prefers the acceptable sentence of a minimal pair."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glotlab.api.choices import Perturbation
from glotlab.api.scoring import AS_IS, Model, OpenModel
from glotlab.api.user_text import TextReader
from glotlab.errors import InputError, naming
from glotlab.learners.devices import leaving_torch_as_it_was
from glotlab.messages import Notes, Option, Routine, with_notes
from glotlab.order.intervals import wilson_interval
from glotlab.order.learning import end_values, sentence_sums
from glotlab.order.markers import CONTROLS
from glotlab.order.rules import tree_rule
from glotlab.text.compression import explaining_errors, kind_of
from glotlab.text.corpus import CleanedFile
from glotlab.text.formats import FIRST_LINES
from glotlab.text.lines import listing
from glotlab.text.reading import InMemory, text_lines
from glotlab.text.records import as_records, column_named, matching_columns, read_records
from glotlab.text.tables import MISSING
from glotlab.text.tokens import word_counts
from glotlab.text.treebank import is_treebank

GOOD, BAD, BY = Option("--good", "good"), Option("--bad", "bad"), Option("--by", "by")
KNOWN_COLUMNS = [("sentence_good", "sentence_bad"), ("sen", "wrong_sen"), ("good", "bad")]  # BLiMP's, MultiBLiMP's
TIE = 1e-6  # in nats. Sums of the same numbers in another order differ by less.

PairFile = str | os.PathLike[str]


def pairs(
    model: Model,
    files: PairFile | Iterable[PairFile] | pd.DataFrame | Iterable[tuple[str, str]],
    *,
    good: str | None = None,
    bad: str | None = None,
    by: str | None = None,
    end_token: bool = True,
    as_is: bool = False,
    perturbation: Perturbation | None = None,
    module: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """The share of minimal pairs in which the model gives the acceptable sentence the lower total surprisal.

    The sentences are cleaned and reordered as in `score`. If the model's order is random, both get the same draw.

    Parameters
    ----------
    model : TrainedModel, path or str
        A checkpoint or a pretrained model, as in `score`.
    files : path, list of paths, DataFrame, or list of (good, bad)
        Tables with a pair in each row, such as BLiMP's and MultiBLiMP's. A model of a tree rule needs a CoNLL-U file
        instead, in which each acceptable sentence is followed by its unacceptable one.
    good, bad : str, optional
        The columns of the two sentences. BLiMP's, MultiBLiMP's, and "good" and "bad" are found without these.
    by : str, optional
        Give a row for each value of this column, such as "phenomenon".
    end_token : bool, default True
        Count the end-of-sentence token.
    as_is, perturbation, module, encoding
        As in `score`.

    Returns
    -------
    pandas.DataFrame
        A row for each `file`, or for each `group` in it. `accuracy` is over the `pairs` that were scored, of which
        the `ties` count as half right. `low` and `high` are Wilson's 95% interval. Two kinds of pair are left out and
        counted: those whose sentences are `equal` once cleaned, and those `skipped` because a sentence is missing, is
        dropped by cleaning, or cannot be put into the model's order.

    Examples
    --------
    >>> import glotlab
    >>> from importlib.resources import files
    >>> model = glotlab.train(files("glotlab") / "resources/europarl-sample/en.txt.gz", learner="ngram")
    >>> examples = [("The debate is closed.", "The debate are closed."), ("We have voted.", "We has voted.")]
    >>> glotlab.pairs(model, examples)[["pairs", "accuracy", "low", "high"]].round(2)
       pairs  accuracy   low  high
    0      2       1.0  0.34   1.0
    """
    if (good is None) != (bad is None):
        raise InputError(f"give both {GOOD} and {BAD}, or neither")
    notes = Notes()
    reader = TextReader(notes.add, encoding=encoding)
    named = None if good is None or bad is None else (good, bad)
    # All files are read first, so that a fault in the last one does not come after an hour of scoring.
    sources = {name: _read_pairs(name, source, named, by, encoding) for name, source in _by_name(files).items()}
    tables = []
    with leaving_torch_as_it_was():
        opened = OpenModel.of(model, reader, as_is=as_is, perturbation=perturbation, module=module)
        for name, (text, groups) in sources.items():
            outcomes = _outcomes(opened, name, text, end_token)
            for group, own in outcomes.groupby(np.array(groups or [""] * len(outcomes)), sort=True):
                tables.append({"file": name, **({"group": str(group)} if groups else {}), **_summary(own)})
    return with_notes(pd.DataFrame(tables), notes)


def _by_name(files: object) -> dict[str, Path | pd.DataFrame]:
    if isinstance(files, pd.DataFrame):
        return {"table": files}
    items: list[Any] = list(files) if isinstance(files, Iterable) and not isinstance(files, str) else [files]
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        return {os.fspath(item): Path(item) for item in items}
    if items and all(isinstance(item, list | tuple) and list(map(type, item)) == [str, str] for item in items):
        return {"list": pd.DataFrame(items, columns=["good", "bad"])}
    raise InputError("files must be a path, a list of paths, a DataFrame, or a list of (good, bad) sentences")


def _read_pairs(
    name: str, source: Path | pd.DataFrame, named: tuple[str, str] | None, by: str | None, encoding: str
) -> tuple[Path | InMemory, Sequence[str]]:
    """A text in which each good sentence is followed by its bad one, and each pair's value in the column `by`."""
    with naming(name):
        if isinstance(source, Path) and _is_treebank(source, encoding):
            if named or by:
                raise InputError(f"a treebank has no columns for {GOOD.name}, {BAD.name} or {BY.name}")
            return source, []
        expected = [named[0]] if named else [good for good, _ in KNOWN_COLUMNS]
        table = read_records(source, encoding, expected) if isinstance(source, Path) else as_records(source)
        known = (pair for pair in KNOWN_COLUMNS if all(matching_columns(table, column) for column in pair))
        if not (columns := named or next(known, None)):
            names = listing(list(table.columns), 30)
            raise InputError(
                f"its columns are not BLiMP's or MultiBLiMP's. Give {GOOD} and {BAD} two of these: {names}"
            )
        good, bad = column_named(table, columns[0], GOOD), column_named(table, columns[1], BAD)
        if good == bad:
            raise InputError(f"{GOOD.name} and {BAD.name} are the same column, {good}")
        sentences = ["" if cell in MISSING else cell for cell in table[[good, bad]].to_numpy().ravel()]
        return InMemory(name, sentences), [] if by is None else list(table[column_named(table, by, BY)])


def _is_treebank(path: Path, encoding: str) -> bool:
    if path.is_dir():
        return False
    with explaining_errors(), path.open("rb") as file:
        return kind_of(file) != "parquet" and is_treebank(list(islice(text_lines(path, encoding), FIRST_LINES)))


def _outcomes(opened: OpenModel, name: str, text: Path | InMemory, end_token: bool) -> pd.DataFrame:
    """For each pair, whether it is `equal`, and its `margin`: the bad sentence's extra nats, if it was scored.

    Pair n, counted from 1, has the sentences 2n − 1 and 2n.
    """
    cleaned = opened.read(text)
    size, is_odd = divmod(len(cleaned.sentences) + sum(cleaned.dropped.values()), 2)
    if is_odd:
        raise InputError(f"{name} has {2 * size + 1:,} sentences, but each good one must be followed by its bad one")
    if isinstance(text, Path):
        opened.note(Routine("In a treebank, the first sentence of each pair is taken as the acceptable one."))
    outcomes = pd.DataFrame({"equal": False, "margin": np.nan}, index=range(1, size + 1))

    def leave_out(numbers: Iterable[int], reason: str) -> None:
        if shown := list(map(str, numbers)):
            opened.note(
                f"{name}: {len(shown):,} of {size:,} pairs are left out (pair {listing(shown)}), since {reason}"
            )

    whole = _whole_pairs(cleaned, outcomes.index)
    leave_out(outcomes.index.difference(whole), "a sentence is missing, or is dropped in cleaning")
    equal = [pair for pair in whole if cleaned.sentences[2 * pair - 1] == cleaned.sentences[2 * pair]]
    outcomes.loc[equal, "equal"] = True
    once_cleaned = " once cleaned: the model cannot see a difference of case or punctuation that it was trained without"
    leave_out(equal, "their sentences are equal" + once_cleaned * bool(opened.model.cleaning))
    if not (distinct := sorted(set(whole) - set(equal))):
        raise InputError(
            f"{name}: none of its {size:,} pairs has two different sentences{' once cleaned' * bool(equal)}"
        )

    rule = opened.order.name if opened.order else "original"
    if not cleaned.trees and (tree_rule(rule) or CONTROLS.get(rule) == "no_hop"):
        raise InputError(
            f"{name}: none of its {size:,} pairs can be put into the model's order, since {rule} needs a parse of "
            "each sentence. Give a CoNLL-U file in which each good sentence is followed by its bad one. Or reorder "
            f"the pairs yourself, and give {AS_IS.turned_on()}"
        )
    # The key of a pair's draw has both sentences, in an order that does not depend on which is the good one.
    keys = {}
    for pair in whole:
        both = "\n".join(sorted(cleaned.sentences[number] for number in (2 * pair - 1, 2 * pair)))
        keys[2 * pair - 1] = keys[2 * pair] = both
    ordered, permuter = opened.ordered(_only(cleaned, keys), keys)
    scored = _whole_pairs(ordered, distinct)
    leave_out(sorted(set(distinct) - set(scored)), f"{rule} cannot reorder one of their sentences, or skips it")
    if not scored:
        raise InputError(f"{name}: none of its {size:,} pairs has two sentences that {rule} can reorder")

    sentences = list(ordered.sentences.values())
    nats = opened.model.word_scores(sentences, permuter, corrected=False).surprisal
    sizes = word_counts(sentences)
    totals = sentence_sums(nats, sizes) - (0 if end_token else end_values(nats, sizes))
    total_of = dict(zip(ordered.sentences, totals, strict=True))
    outcomes.loc[scored, "margin"] = [total_of[2 * pair] - total_of[2 * pair - 1] for pair in scored]
    return outcomes


def _whole_pairs(text: CleanedFile, numbers: Iterable[int]) -> list[int]:
    return [pair for pair in numbers if 2 * pair - 1 in text.sentences and 2 * pair in text.sentences]


def _only(text: CleanedFile, numbers: Iterable[int]) -> CleanedFile:
    sentences = {number: text.sentences[number] for number in numbers}
    return replace(text, sentences=sentences, trees={key: tree for key, tree in text.trees.items() if key in sentences})


def _summary(outcomes: pd.DataFrame) -> dict[str, float]:
    margins, equal = outcomes["margin"].dropna(), int(outcomes["equal"].sum())
    count, ties = len(margins), int((margins.abs() <= TIE).sum())
    accuracy = ((margins > TIE).sum() + ties / 2) / count if count else np.nan
    low, high = wilson_interval(accuracy, count) if count else (np.nan, np.nan)
    left_out = {"ties": ties, "equal": equal, "skipped": len(outcomes) - count - equal}
    return {"pairs": count, "accuracy": accuracy, "low": low, "high": high, **left_out}
