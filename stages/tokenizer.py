"""Train one language's tokenizers on its training split."""

import sys

from glotlab.pipeline import paths
from glotlab.pipeline.files import read_json, read_sentences, write
from glotlab.text.tokenizer import parse_tokenizer, train_tokenizers


def main(language: str) -> None:
    sizes = read_json(paths.VOCAB_SIZES)["sizes"]
    tokenizers = train_tokenizers(read_sentences(paths.split(language, "train")), sizes)
    for size, tokenizer in tokenizers.items():
        write(paths.tokenizer(language, size), tokenizer)
    if (reached := parse_tokenizer(tokenizers[max(sizes)]).get_vocab_size()) < max(sizes):
        print(f"warning: {language} fills only {reached:,} of {max(sizes):,} entries", file=sys.stderr)
