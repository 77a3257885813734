"""Record the hashes of one entry of `corpus.files`, which is how a change to it reaches the corpus stage."""

from pathlib import Path

from glotlab.pipeline.files import sha256, write_lines
from glotlab.pipeline.params import section
from glotlab.text.sources import source_at


def main(language: str) -> None:
    source = source_at(Path(section(f"corpus.files.{language}", str)))
    files = [file for part in source.parts.values() for file in part]
    write_lines(f"data/sources/{language}.sha256", (f"{sha256(file)}  {file.as_posix()}" for file in files))
