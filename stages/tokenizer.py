"""Train one language's tokenizers on its training split, and each repeat's on its own."""

import sys

from glotlab.pipeline import paths
from glotlab.pipeline.files import read_json, read_sentences, write
from glotlab.text.tokens import parse_tokenizer, train_tokenizers


def main(language: str) -> None:
    wanted, is_redrawn = read_json(paths.VOCAB_SIZES), read_json(paths.counts(language))["split_by"] != "file"
    repeats = {int(repeat): sizes for repeat, sizes in wanted["repeats"].items() if is_redrawn}
    for repeat, sizes in ({0: wanted["sizes"]} | repeats).items():
        tokenizers = train_tokenizers(read_sentences(paths.split(language, paths.of_repeat("train", repeat))), sizes)
        for size, tokenizer in tokenizers.items():
            write(paths.tokenizer(language, size, repeat), tokenizer)
        if not repeat and (reached := parse_tokenizer(tokenizers[max(sizes)]).get_vocab_size()) < max(sizes):
            print(f"warning: {language} fills only {reached:,} of {max(sizes):,} entries", file=sys.stderr)
