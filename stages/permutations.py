"""Write the permutation tables that each language's checkpoints learn."""

from glotlab.pipeline.executors import RunConfig, workers
from glotlab.pipeline.params import languages, section
from glotlab.pipeline.training import write_permutations


def main() -> None:
    with workers(section("run", RunConfig), "Permuting", fork=True) as pool:
        list(pool.map(write_permutations, languages()))
