"""List the models that each language needs, and the parameters that decide its splits."""

import sys
from dataclasses import asdict

from glotlab.order.grid import GridConfig, ImpossibleConfig, SubwordConfig, SweepConfig, plan
from glotlab.order.variants import LEARNERS
from glotlab.pipeline.files import write_json
from glotlab.pipeline.params import languages, section
from glotlab.text.corpus import CorpusConfig


def main() -> None:
    vocab_size = section("tokenizer.vocab_size", int)
    experiments = (
        section("subword", SubwordConfig),
        section("sweep", SweepConfig),
        section("impossible", ImpossibleConfig),
    )
    models = plan(section("grid", GridConfig), vocab_size, *experiments)
    for learner in LEARNERS:
        own = [asdict(model) for model in models if model.learner == learner]
        write_json(f"data/grid/{learner}.json", {"models": own})
        print(f"{len(own)} {learner} models a language", file=sys.stderr)
    write_json("data/grid/vocabularies.json", {"sizes": sorted({model.vocab_asked for model in models})})

    corpus = section("corpus", CorpusConfig)
    write_json("data/splitting.json", asdict(corpus) | {"aligned_with": languages() if corpus.split.aligned else []})
