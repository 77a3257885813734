"""Record the hashes of one entry of `corpus.files`, so that a change to it reruns the stage `corpus`."""

from pathlib import Path

from glotlab.pipeline.corpus_downloads import record_hashes
from glotlab.pipeline.params import section


def main(language: str) -> None:
    record_hashes(language, Path(section(f"corpus.files.{language}", str)))
