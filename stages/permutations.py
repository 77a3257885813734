"""Write the permutation tables that one language's checkpoints learn."""

from glotlab.pipeline import paths
from glotlab.pipeline.files import write
from glotlab.pipeline.order.inputs import read_checkpointed_models, read_tasks


def main(language: str) -> None:
    paths.permutations(language).mkdir(parents=True, exist_ok=True)
    for model, task in read_tasks(language, read_checkpointed_models()):
        write(paths.permutations(language) / f"{model.variant.name}.tsv", task.permutation_table())
