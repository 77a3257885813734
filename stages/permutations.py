"""Draw the permutation tables of one language's transformers."""

from pathlib import Path

from glotlab.order.tables import permutation_tables
from glotlab.pipeline.files import read_json, read_sentences, read_text, write
from glotlab.pipeline.models import read_models
from glotlab.text.tokenizer import encode, parse_tokenizer


def main(language: str) -> None:
    def most_tokens(size: int) -> int:
        tokenizer = parse_tokenizer(read_text(f"data/tokenizers/{language}/{size}.json"))
        splits = (read_sentences(f"data/corpus/{language}/{split}.txt") for split in ("train", "validation", "test"))
        return max(int(encode(tokenizer, sentences).lengths.max()) for sentences in splits)

    max_words = read_json(f"data/corpus/{language}/counts.json")["cleaning"]["max_words"]
    Path("data/permutations", language).mkdir(parents=True, exist_ok=True)
    for variant, table in permutation_tables(language, read_models("transformer"), max_words, most_tokens).items():
        write(f"data/permutations/{language}/{variant.name}.tsv", table)
