"""The interface of a source of evidence about languages."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from glotlab.arrays import Floats
from glotlab.languages.names import Language


class Explanation(NamedTuple):
    """The evidence behind one similarity of two languages."""

    text: str
    figures: Mapping[str, float] = {}  # the numbers in the text, under the names of `EvidenceSource.figures`
    is_known: bool = True  # False if the similarity, though it can be computed, rests on nothing


class EvidenceSource(ABC):
    """A database, or a kind of fact, that says something about a language before any score is seen.

    To add one, write a subclass in a file of its own, and list it in `registry.SOURCES`. The ranker then learns from
    its similarities, gives them as reasons, and shows its description of the target. `glotlab compare` lists them too.
    """

    name: ClassVar[str]  # as the output shows it
    measures: ClassVar[tuple[str, ...]] = ()  # the names of its similarities, which no other source may use
    is_typology: ClassVar[bool] = False  # whether the similarities are cosines of typological features
    figures: ClassVar[tuple[str, ...]] = ()  # the numbers that `explain` gives, each a column of `glotlab.compare`

    @abstractmethod
    def describe(self, language: Language) -> str:
        """A few words on what this source knows of the language, or an empty text if it knows nothing."""

    def similarity(self, measure: str, languages: Sequence[Language]) -> Floats:
        """[languages, languages] for one of `measures`: higher for more alike, and NaN where either is unknown.

        A value must concern two languages alone, whatever others are listed. The ranker uses the matrix as a kernel,
        so it must be positive semidefinite with a diagonal of 1, as `languages.distances.cosines` is.
        """
        raise NotImplementedError(f"{self.name} lists the measure {measure!r}, and must compute it")

    def reason(self, measure: str, source: Language, target: Language) -> str:
        """In words, that this source is more like the target than most are. An empty text gives no reason."""
        return f"closer {measure} ({self.name})"

    def explain(self, measure: str, first: Language, second: Language) -> Explanation:
        """What the similarity of two languages rests on. This is asked only where the similarity is not NaN."""
        return Explanation("; ".join(f"{language.code}: {self.describe(language)}" for language in (first, second)))

    def relates(self, language: Language) -> bool:
        """Whether this source knows enough to relate the language to others."""
        return bool(self.measures and self.describe(language))
