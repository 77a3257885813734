"""Train one language's checkpoints, except those that the work store already has."""

import sys

from glotlab.pipeline.executors import RunConfig
from glotlab.pipeline.params import languages, section
from glotlab.pipeline.training import write_checkpoints


def main(language: str) -> None:
    title = f"Training {language} (language {languages().index(language) + 1} of {len(languages())})"
    trained, reused = write_checkpoints(language, section("run", RunConfig), title)
    print(f"{language}: {trained} trained, {reused} reused", file=sys.stderr)
