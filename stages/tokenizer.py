"""Train one language's tokenizer on its training split."""

import sys

from glotlab.run.files import read_sentences, write
from glotlab.run.params import section
from glotlab.text.tokenizer import TokenizerConfig, train_tokenizer


def main(language: str) -> None:
    config = section("tokenizer", TokenizerConfig)
    tokenizer = train_tokenizer(read_sentences(f"data/corpus/{language}/train.txt"), config)
    write(f"data/tokenizers/{language}.json", tokenizer.to_str())
    if (reached := tokenizer.get_vocab_size()) < config.vocab_size:
        print(f"warning: {language} fills only {reached:,} of {config.vocab_size:,} entries", file=sys.stderr)
