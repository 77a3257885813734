"""Which failures of a request may pass, and how long the server asks us to wait."""

import time
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from urllib.error import HTTPError

LONGEST_WAIT = 900  # seconds. If a server asks for more, the user is told to come back later


class TemporaryError(Exception):
    """A failure that may pass. `wait` is the seconds that the server's Retry-After header asks for, or 0."""

    def __init__(self, problem: object, retry_after: str | None = None) -> None:
        super().__init__(str(problem) or type(problem).__name__)
        self.wait = _seconds((retry_after or "").strip())


def is_temporary(error: HTTPError) -> bool:
    """The server is busy or broken, and has not said that the request is wrong."""
    busy = error.code in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) or "Retry-After" in error.headers
    return busy or error.code >= HTTPStatus.INTERNAL_SERVER_ERROR


def _seconds(retry_after: str) -> float:
    """The header is a number of seconds or a date."""
    try:
        if retry_after.isdigit():
            return int(retry_after)
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except ValueError:
        return 0
