"""Messages about a score table, in the words of `params.yaml` and not of the command line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from glotlab.errors import InputError

FLAGS = re.compile(r"(?<![\w'\"-])--(source|target|score|rows|pair-feature|lower-is-better)\b")


def with_keys(message: str) -> str:
    return FLAGS.sub(lambda flag: f"matrix.layout.{flag[1].replace('-', '_').replace('feature', 'features')}", message)


@contextmanager
def naming_keys() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(with_keys(str(error))) from error
