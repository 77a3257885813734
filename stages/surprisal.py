"""Score one language's checkpoints on its test split."""

import pandas as pd

from glotlab.order.learning import identity, score_variant
from glotlab.order.surprisal import model_table, sentence_table
from glotlab.order.variants import GridConfig
from glotlab.run.files import read_sentences, require_file, sha256, write_table
from glotlab.run.params import section
from glotlab.run.workers import RunConfig, workers


def main(language: str) -> None:
    test = read_sentences(f"data/corpus/{language}/test.txt")
    corpus = sha256(f"data/corpus/{language}/train.txt")  # a model of another split may have seen these sentences
    variants = section("permutations", GridConfig).variants()
    folders = {variant: require_file(f"data/checkpoints/{language}/{variant.name}") for variant in variants}
    with workers(section("run", RunConfig), f"Scoring {language}") as pool:
        tasks = {v: pool.submit(score_variant, folders[v], identity(language, corpus, v), test) for v in variants}
        sentences = pd.concat(sentence_table(language, v, test, task.result()) for v, task in tasks.items())
    write_table(f"data/sentences/{language}.csv", sentences)
    write_table(f"data/surprisal/{language}.csv", model_table(sentences))
