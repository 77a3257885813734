"""`InputError`, for bad input that the user can fix, and how commands and stages report it."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The error for bad input, which names the cause. Commands and stages print it with no traceback."""


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    """End a command or a stage with one line and no traceback, on bad input or on a fault such as a full disk."""
    try:
        yield
    except InputError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        fix = ". Free some space and run again: finished work is kept" if full else ""
        sys.exit(f"error: {place}{error.strerror or error}{fix}")
    except MemoryError:
        sys.exit("error: memory ran out. Use less text, a smaller model or fewer workers")
    except KeyboardInterrupt:
        sys.exit(130)


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put the place that bad input came from, such as a file or an option, in front of the message."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
