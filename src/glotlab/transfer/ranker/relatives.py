"""Close relatives of a target that are not among its candidates, though there is text to train on."""

import math
from collections import Counter
from collections.abc import Collection
from functools import cache

from glotlab.languages.cache import load_catalogue
from glotlab.languages.catalogue import Fields
from glotlab.languages.names import Language, written_languages
from glotlab.transfer.evidence.metadata import in_pseudo_family

MOST_RELATIVES = 3
AMPLE_ARTICLES = 100_000  # below this, a relative must also have more articles than the target
LARGEST_GROUP = 300  # languages. To share only a larger group, such as Indo-European, is not to be close
LEAST_KINSHIP = 0.4


def missing_relatives(target: Language, candidates: Collection[Language]) -> list[Language]:
    """Those that share as many of the target's ancestors as any candidate does, the closest first."""
    if in_pseudo_family(target):
        return []
    ancestors = max(len(_shared_path(target, candidate)) for candidate in candidates)
    fewest = min(target.wikipedia_articles or 0, AMPLE_ARTICLES)
    listed = {language.iso639_3 for language in (target, *candidates)}
    close = [
        language
        for language in written_languages()
        if language.iso639_3 not in listed
        and (language.wikipedia_articles or 0) >= fewest
        and len(shared := _shared_path(target, language)) >= ancestors
        and _kinship(target, language) >= LEAST_KINSHIP
        and _group_sizes()[", ".join(shared)] <= LARGEST_GROUP
    ]
    close.sort(key=lambda language: (-_kinship(target, language), -(language.wikipedia_articles or 0)))
    return close[:MOST_RELATIVES]


def _kinship(one: Language, other: Language) -> float:
    """From 0 to 1: the length of the path that they share, over the geometric mean of their own paths' lengths."""
    return len(_shared_path(one, other)) / math.sqrt((len(one.lineage) + 1) * (len(other.lineage) + 1))


def _shared_path(one: Language, other: Language) -> list[str]:
    """In Glottolog's tree, from the root. It reaches the language itself if the other is one of its dialects."""
    shared = []
    for own, others in zip((*one.lineage, one.name), (*other.lineage, other.name), strict=False):
        if own != others:
            break
        shared.append(own)
    return shared


@cache
def _group_sizes() -> Counter[str]:
    """How many languages with an ISO code each group has, by its path as the catalogue writes it."""
    catalogue, sizes = load_catalogue(), Counter[str]()
    members = Counter(one.lineage for fields in catalogue["languages"].values() if (one := Fields(*fields)).iso639_3)
    for lineage, count in members.items():
        path = catalogue["lineages"][lineage].split(", ")
        sizes.update({", ".join(path[:depth]): count for depth in range(1, len(path) + 1)})
    return sizes
