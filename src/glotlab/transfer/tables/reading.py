"""The user's own score table, long or wide, as directed pairs of languages."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from glotlab.errors import InputError, naming
from glotlab.languages.names import Language
from glotlab.transfer.tables.cells import read_sheet
from glotlab.transfer.tables.labels import read_labels
from glotlab.transfer.tables.numbers import Entry, looks_numeric, read_numbers
from glotlab.transfer.tables.shapes import Record, TableLayout, find_table

__all__ = ["ScoreTable", "TableLayout", "read_scores"]

LOWER_IS_USUALLY_BETTER = re.compile(
    r"(?<![a-z])(loss|perplexity|ppl|error|[wct]er|nll|bp[bc]|surprisal|rank)(?![a-z])|(lower|smaller)\W+(is\W+)?better|↓"
)
CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
ORDERED_BY_CHANCE = 30  # with fewer steps than this, an honest feature may rise with the score at every one


@dataclass(frozen=True)
class ScoreTable:
    pairs: pd.DataFrame  # source and target as keys of `languages`, score as in the file, and the pair features
    languages: dict[str, Language]  # by code. A language's second script in one table gets a code such as zh-Hant
    pair_features: tuple[str, ...]  # the file's headers, without spaces around them
    lower_is_better: bool
    notes: list[str]  # sentences for standard error
    unscored: pd.DataFrame = field(default_factory=pd.DataFrame)  # pairs that have their features but no score yet


def read_scores(path: Path, layout: TableLayout) -> ScoreTable:
    """Each pair comes once, in the file's order, and has a score. A pair feature may be NaN."""
    with naming(path):
        sheet = read_sheet(path)
        table = find_table(sheet, layout)
        languages, label_notes = read_labels([label for label in dict.fromkeys(table.labels) if label])
        codes = {label: language.code for label, language in languages.items()}
        records, unscored, gap_notes = _usable(table.records, codes)
        if not records:
            raise InputError(" ".join(["no pair of two known languages has a score.", *label_notes, *gap_notes]))

        entries = {"score": [record.score for record in records]}
        for index, name in enumerate(table.features):
            entries[name] = [record.features[index] for record in (*records, *unscored)]
        numbers, number_notes = _with_gaps(entries, sheet.separator)
        ends = pd.DataFrame([(codes[one.source], codes[one.target]) for one in unscored], columns=["source", "target"])
        open_pairs = ends.join(pd.DataFrame({name: numbers[name][len(records) :] for name in table.features}))
        numbers = {name: values[: len(records)] for name, values in numbers.items()}
        sources, targets = zip(*((codes[record.source], codes[record.target]) for record in records), strict=True)
        pairs, duplicate_notes = _once_each(pd.DataFrame({"source": sources, "target": targets, **numbers}), records)
        notes = [*sheet.notes, *table.notes, *label_notes, *gap_notes, *number_notes, *duplicate_notes]
        notes += [note for name in table.features for note in _check_leak(pairs, name)]
    if not layout.lower_is_better and (caption := next(filter(_suggests_lower, table.captions), None)):
        notes.append(f"A higher score is taken as better, despite {caption[:80]!r}. If not, give --lower-is-better.")
    used = {*sources, *targets}
    by_code = {language.code: language for language in languages.values() if language.code in used}
    return ScoreTable(pairs, by_code, table.features, layout.lower_is_better, notes, open_pairs)


def _suggests_lower(caption: str) -> bool:
    text = f"{caption} {CAMEL_CASE.sub(' ', caption)}".lower()  # ValLoss must be split, and BpC must not
    return "higher is better" not in text and LOWER_IS_USUALLY_BETTER.search(text) is not None


def _with_gaps(entries: Mapping[str, Sequence[Entry]], separator: str) -> tuple[dict[str, list[float]], list[str]]:
    """`read_numbers`, with NaN for an empty cell."""
    filled = {name: [entry for entry in column if entry.cell != ""] for name, column in entries.items()}
    numbers, notes = read_numbers(filled, separator)
    for name, column in entries.items():
        values = iter(numbers[name])
        numbers[name] = [math.nan if entry.cell == "" else next(values) for entry in column]
    return numbers, notes


def _usable(records: Iterable[Record], codes: Mapping[str, str]) -> tuple[list[Record], list[Record], list[str]]:
    """Of two known languages, the pairs with a score and those with features alone. Other cells may hold anything."""
    kept: list[Record] = []
    unscored: list[Record] = []
    left_out: dict[str, list[Entry]] = {}
    for record in records:
        source, target = codes.get(record.source), codes.get(record.target)
        if source and target and record.fault:
            raise InputError(record.fault)
        if not (source and target) or source == target:
            if record.score.cell != "" and source and target:
                left_out.setdefault("of a language with itself", []).append(record.score)
            elif record.score.cell != "" and not (record.source and record.target):
                left_out.setdefault("with no language given, as under a merged cell", []).append(record.score)
        elif record.score.cell != "":
            kept.append(record)
        elif (given := [one.cell for one in record.features if one.cell != ""]) and all(map(looks_numeric, given)):
            unscored.append(record)  # this is how a user gives the pair features of a target that has no scores
        else:
            left_out.setdefault("with an empty cell", []).append(record.score)
    notes = [f"Left out {_pairs(len(found))} {why} (first at {found[0]})." for why, found in left_out.items()]
    if gaps := [empty[0] for record in kept if (empty := [one for one in record.features if one.cell == ""])]:
        notes.append(f"Kept {_pairs(len(gaps))} with an empty pair feature, taken as unknown (first at {gaps[0]}).")
    if unscored:
        notes.append(
            f"Found {_pairs(len(unscored))} with features but no score (first at row {unscored[0].score.row}). "
            "`rank` predicts from those features; nothing is trained or tested on them."
        )
    return kept, unscored, notes


def _once_each(pairs: pd.DataFrame, records: Sequence[Record]) -> tuple[pd.DataFrame, list[str]]:
    """An empty feature clashes with no value, and a repeat of the pair may fill it."""
    ends = ["source", "target"]
    for column, name in enumerate(pairs.columns[2:]):
        distinct = pairs[[*ends, name]].dropna().drop_duplicates()
        if (clashes := distinct[distinct.duplicated(ends)]).empty:
            continue
        source, target = clashes.iloc[0][ends]
        earlier, later = distinct.index[(distinct["source"] == source) & (distinct["target"] == target)][:2]
        first, second = records[earlier], records[later]
        old, new = ((record.score, *record.features)[column] for record in (first, second))
        fix = "Keep one, or their mean"
        if (first.source, first.target) != (second.source, second.target):
            fix = f"{first.source} → {first.target} and {second.source} → {second.target} are one pair. Keep one"
        raise InputError(f"{new}: {source} → {target} has {new.cell!r}, but {old.cell!r} at {old}. {fix}")
    repeats = [records[index].score for index in pairs.index[pairs.duplicated(ends)]]
    notes = [f"Left out {_pairs(len(repeats))} given again with the same values (first at {at})." for at in repeats[:1]]
    return pairs.groupby(ends, sort=False, as_index=False).first(), notes


def _check_leak(pairs: pd.DataFrame, feature: str) -> list[str]:
    """A column that was made from the score orders every target's sources as the score does, whatever its header."""
    sources, pairs = pairs["source"].nunique(), pairs.dropna(subset=feature)
    if pairs.empty:
        raise InputError(f"--pair-feature {feature!r} is empty for every pair that has a score")
    spans = pairs.groupby(["target", feature])["score"].agg(["min", "max"])
    below = spans.groupby("target").shift().dropna()  # the scores at the feature's next lower value
    above = spans.loc[below.index]
    monotone = (above["min"] >= below["max"]).all() or (above["max"] <= below["min"]).all()
    ordered = monotone and len(below) >= ORDERED_BY_CHANCE and spans["min"].nunique() > 1
    is_rank = ordered and (pairs[feature] % 1 == 0).all() and pairs[feature].max() <= sources
    if is_rank or pairs[feature].equals(pairs["score"]):
        raise InputError(f"--pair-feature {feature!r} repeats the score or its rank, so it cannot predict it")
    warning = f"{feature!r} orders every target's sources exactly as the score does. Check that it is not made from it."
    return [warning] if ordered else []


def _pairs(count: int) -> str:
    return f"{count:,} pair{'s' * (count != 1)}"
