"""Record the hashes of one entry of `corpus.files`, which is how a change to it reaches the corpus stage."""

from pathlib import Path

from glotlab.pipeline.order.sources import record_hashes
from glotlab.pipeline.params import section


def main(language: str) -> None:
    record_hashes(language, Path(section(f"corpus.files.{language}", str)))
