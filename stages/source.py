"""Record the hashes of one entry of `corpus.files`, so that a change to it reruns the stage `corpus`."""

from pathlib import Path

from glotlab.pipeline.params import section
from glotlab.pipeline.sources import record_hashes


def main(language: str) -> None:
    record_hashes(language, Path(section(f"corpus.files.{language}", str)))
