"""Record the hashes of one entry of `corpus.files`, which is how a change to it reaches the corpus stage."""

from pathlib import Path

from glotlab.pipeline.params import section
from glotlab.pipeline.sources import record_hashes


def main(language: str) -> None:
    record_hashes(language, Path(section(f"corpus.files.{language}", str)))
