"""The permutation tables that a language's transformers learn."""

from collections.abc import Callable, Sequence

from glotlab.order.permutations import Permuter, format_table
from glotlab.order.variants import Model, Variant


def permutation_tables(
    language: str, models: Sequence[Model], max_words: int, most_tokens: Callable[[int], int]
) -> dict[Variant, str]:
    """As TSV. `most_tokens` gives the length of the longest sentence at a vocabulary size."""
    sizes = {model.vocab_asked for model in models if model.variant.unit == "subword"}  # never more than one
    longest = {"word": max_words, "subword": max(map(most_tokens, sizes), default=0)}
    variants = dict.fromkeys(model.variant for model in models)
    return {v: format_table(Permuter(v, language).table(range(1, longest[v.unit] + 1))) for v in variants}
