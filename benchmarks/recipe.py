"""How the default transformer compares with the trigram as the training text grows.

python benchmarks/recipe.py BIBLES/*.txt.gz
python benchmarks/recipe.py BIBLES/*.txt.gz --vocab-size 1000 --set epochs=4   # another recipe

Each file is a language. The gap is in nats a token, so it depends on the vocabulary. Bits a sentence do not.

On 1,600 sentences a model learns little beyond its embeddings and the previous token, and soon memorises them. That is
why the default has wide, fast-learning embeddings, one head, a narrow feed-forward layer, low momentum and strong
weight decay. At a vocabulary of 1,000, tied embeddings, dropout, weight averaging and Muon did not help in the same
time.
"""

import argparse
import math
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd

import glotlab
from glotlab.cli.order import parse_settings
from glotlab.errors import exit_on_bad_input

VALIDATION, TEST = 200, 1500


def measure(file: Path, sentences: int, vocab_size: int | None, settings: dict[str, object]) -> dict[str, object]:
    warnings.simplefilter("ignore")
    train = partial(glotlab.train, file, split=(sentences, VALIDATION, TEST))
    transformer = train(vocab_size=vocab_size, settings=settings)
    trigram = train(learner="ngram", vocab_size=transformer.checkpoint.tokenizer.get_vocab_size())
    ours, theirs = (model.score(transformer.test, end_token=True) for model in (transformer, trigram))
    return {
        "sentences": sentences,
        "language": file.name.partition(".")[0],
        "gap": (ours["surprisal"].sum() - theirs["surprisal"].sum()) / ours["tokens"].sum(),
        "bits_per_sentence": ours["surprisal"].sum() / len(transformer.test) / math.log(2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--sentences", nargs="+", type=int, default=[1600, 6400, 25_000])
    parser.add_argument("--vocab-size", type=int)
    parser.add_argument("--set", action="append", help="a key of the section `train` and its value, as in epochs=4")
    options = parser.parse_args()
    run = partial(measure, vocab_size=options.vocab_size, settings=parse_settings(options.set))
    with ProcessPoolExecutor() as pool:
        running = [pool.submit(run, file, size) for size in options.sentences for file in options.files]
        table = pd.DataFrame([task.result() for task in running])
    for column in "gap", "bits_per_sentence":
        by_size = table.pivot(index="sentences", columns="language", values=column)
        print(column, by_size.assign(mean=by_size.mean(axis=1)).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
