"""Draw one language's permutation tables."""

from glotlab.order.permutations import draw_table, format_table
from glotlab.order.variants import GridConfig
from glotlab.run.files import write
from glotlab.run.params import section


def main(language: str) -> None:
    max_words = section("corpus.cleaning.max_words", int)
    for variant in section("permutations", GridConfig).variants():
        table = draw_table(variant, language, max_words)
        write(f"data/permutations/{language}/{variant.name}.tsv", format_table(table))
