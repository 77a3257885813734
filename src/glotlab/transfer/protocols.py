"""Ways to hold pairs out, as scikit-learn splitters whose `groups` is [pairs, 2]: source and target."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from glotlab.arrays import Flags, Numbers
from glotlab.seeds import stream

Fold = tuple[Numbers, Numbers]


class Splitter(ABC):
    """A fold hides some languages. It trains on the pairs that touch none of them, and tests the others."""

    @abstractmethod
    def hidden(self, languages: list[Any]) -> Sequence[Sequence[Any]]:
        """The languages that each fold hides."""

    def tested(self, is_hidden: Flags, ends: Numbers) -> Flags:
        """Which pairs a fold tests. Both arguments are [pairs, 2], and `ends` numbers the languages in order."""
        return np.asarray(is_hidden.any(axis=1))

    def split(self, X: object, y: object, groups: NDArray[Any]) -> Iterator[Fold]:
        ends, languages = number_languages(groups)
        for hidden in self.hidden(languages):
            is_hidden = np.array([language in hidden for language in languages])[ends]
            train = ~is_hidden.any(axis=1)  # a table with holes may leave nothing, and then nothing is predicted
            yield np.flatnonzero(train), np.flatnonzero(self.tested(is_hidden, ends) & train.any())

    def get_n_splits(self, X: object, y: object, groups: NDArray[Any]) -> int:
        return len(self.hidden(number_languages(groups)[1]))


def number_languages(groups: NDArray[Any]) -> tuple[Numbers, list[Any]]:
    """The pairs as numbers, and the languages: sources in the order they appear, then any other targets."""
    numbers, languages = pd.factorize(np.asarray(groups).ravel(order="F"))
    return numbers.reshape((-1, 2), order="F"), languages.tolist()


def without_script(codes: "pd.Series[str]") -> "pd.Series[str]":
    """Each code without its script or variety, such as `zh` for `zh-Hant`."""
    return codes.str.replace(r"-.*", "", regex=True)


@dataclass(frozen=True)
class LeaveOneLanguageOut(Splitter):
    """Each pair is predicted twice: as a new source's, and as a new target's."""

    def hidden(self, languages: list[Any]) -> Sequence[Sequence[Any]]:
        return [[language] for language in languages]


@dataclass(frozen=True)
class LeaveOneTargetOut(Splitter):
    """A fold hides one language in all its scripts, and tests it as a new target.

    Pairs between two scripts of the language are not tested, since `rank` never offers a language as its own source.
    """

    def hidden(self, languages: list[Any]) -> Sequence[Sequence[Any]]:
        codes = pd.Series(languages)
        return [list(scripts) for _, scripts in codes.groupby(without_script(codes), sort=False)]

    def tested(self, is_hidden: Flags, ends: Numbers) -> Flags:
        return np.asarray(is_hidden[:, 1] & ~is_hidden[:, 0])


@dataclass(frozen=True)
class LeaveGroupsOut(Splitter):
    """A fold for each group of languages that is given, such as a script's or a family's."""

    members: tuple[tuple[Any, ...], ...]

    def hidden(self, languages: list[Any]) -> Sequence[Sequence[Any]]:
        return self.members


@dataclass(frozen=True)
class LeaveKLanguagesOut(Splitter):
    """A random partition into groups of k. The last group may be smaller."""

    k: int
    draw: tuple[int, ...]

    def hidden(self, languages: list[Any]) -> Sequence[Sequence[Any]]:
        order = stream("leave k out", self.k, *self.draw).permutation(len(languages))
        return [[languages[i] for i in order[start : start + self.k]] for start in range(0, len(order), self.k)]


@dataclass(frozen=True)
class BothUnseen(Splitter):
    """A random partition into folds, each tested on its own pairs: these share no language with training."""

    folds: int
    draw: tuple[int, ...]

    def hidden(self, languages: list[Any]) -> Sequence[Sequence[Any]]:
        order = stream("both unseen", *self.draw).permutation(len(languages))
        return [[languages[i] for i in part] for part in np.array_split(order, self.folds)]

    def tested(self, is_hidden: Flags, ends: Numbers) -> Flags:
        return np.asarray(is_hidden.all(axis=1))


@dataclass(frozen=True)
class InnerFolds(Splitter):
    """The inner folds of nested tuning. The fold that hides a and b tests b inside a's LOLO fold, and a inside b's.

    Pooling keeps only a pair's prediction from the fold of its later language. So a fold tests only the pairs whose
    later language is hidden and whose earlier one is not.
    """

    def hidden(self, languages: list[Any]) -> Sequence[Sequence[Any]]:
        return list(itertools.combinations(languages, 2))

    def tested(self, is_hidden: Flags, ends: Numbers) -> Flags:
        return np.asarray((is_hidden == (ends > ends[:, ::-1])).all(axis=1))


@dataclass(frozen=True)
class NothingHidden(Splitter):
    """One fold that trains and tests on all pairs. It describes a fit, and says nothing about accuracy."""

    def hidden(self, languages: list[Any]) -> Sequence[Sequence[Any]]:
        return [[]]

    def tested(self, is_hidden: Flags, ends: Numbers) -> Flags:
        return np.ones(len(ends), bool)
