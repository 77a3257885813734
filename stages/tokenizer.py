"""Train one language's tokenizers on its training split."""

import sys

from glotlab.pipeline.files import read_json, read_sentences, write
from glotlab.text.tokenizer import TokenizerConfig, shrink, train_tokenizer


def main(language: str) -> None:
    sizes = read_json("data/grid/vocabularies.json")["sizes"]
    largest = train_tokenizer(read_sentences(f"data/corpus/{language}/train.txt"), TokenizerConfig(max(sizes)))
    for size in sizes:
        write(f"data/tokenizers/{language}/{size}.json", shrink(largest, size).to_str())
    if (reached := largest.get_vocab_size()) < max(sizes):
        print(f"warning: {language} fills only {reached:,} of {max(sizes):,} entries", file=sys.stderr)
