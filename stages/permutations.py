"""Write the permutation tables that one language's checkpoints learn."""

from glotlab.pipeline import paths
from glotlab.pipeline.files import write
from glotlab.pipeline.inputs import NO_CHECKPOINTS, NONE, read_checkpointed_models, read_tasks


def main(language: str) -> None:
    if not (models := read_checkpointed_models()):
        write(paths.permutations(language) / NONE, NO_CHECKPOINTS)
    for model, task in read_tasks(language, models):
        write(paths.permutations(language) / f"{model.variant.name}.tsv", task.permutation_table())
