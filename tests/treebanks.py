"""A small generated treebank, and a file of a user's own code."""

import numpy as np

OWN_CODE = """
import torch


def verb_last(words, rng):
    return sorted(range(len(words)), key=lambda place: words[place].upos == "VERB")


def reverse(words, rng):
    return reversed(range(len(words)))


class Bigram(torch.nn.Module):
    def __init__(self, vocab_size, width=8):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Embedding(vocab_size, width), torch.nn.Linear(width, vocab_size))

    def forward(self, ids):
        return self.layers(ids)


class Peeking(Bigram):
    def forward(self, ids):
        return self.layers(ids.roll(-1, 1))
"""
RULES = OWN_CODE[OWN_CODE.index("def verb_last") : OWN_CODE.index("class Bigram")]
NOUNS = "cat dog bird fox owl hen wolf bear mouse horse sheep goat".split()  # noqa: SIM905
ADJECTIVES, VERBS = ["old", "red", "small", "wild", "shy"], ["sees", "follows", "hears", "fears", "feeds"]


def treebank(count=300, free=0.0, seed=0):
    """Sentences such as `The old cat sees a dog.` as CoNLL-U. In the share `free`, the object comes first."""
    rng, blocks = np.random.default_rng(seed), []

    def phrase(relation):
        adjectives = [(word, "ADJ", "amod") for word in rng.choice(ADJECTIVES, rng.integers(3), replace=False)]
        return [(rng.choice(["the", "a"]), "DET", "det"), *adjectives, (rng.choice(NOUNS), "NOUN", relation)]

    for number in range(count):
        first, second = (phrase("nsubj"), phrase("obj"))[:: -1 if rng.random() < free else 1]
        words = [*first, (rng.choice(VERBS), "VERB", "root"), *second, (".", "PUNCT", "punct")]
        verb, last = len(first) + 1, len(words) - 1
        heads = [*[verb - 1] * (len(first) - 1), verb, 0, *[last] * (len(second) - 1), verb, verb]
        rows = (
            f"{place}\t{form}\t_\t{upos}\t_\t_\t{head}\t{relation}\t_\t_\n"
            for place, ((form, upos, relation), head) in enumerate(zip(words, heads, strict=True), start=1)
        )
        blocks.append(f"# sent_id = s{number}\n{''.join(rows)}\n")
    return "".join(blocks)
