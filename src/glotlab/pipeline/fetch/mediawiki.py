"""Ask MediaWiki's API within Wikimedia's rules for programs.

The rules are on the pages API:Etiquette and Wikimedia APIs/Rate limits of mediawiki.org, and in the robot and
User-Agent policies that they link to.
"""

import gzip
import http.client
import json
import re
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
import zlib
from collections.abc import Mapping
from typing import Any

from glotlab.errors import InputError
from glotlab.pipeline.fetch.retrying import LONGEST_WAIT, TemporaryError, is_temporary

PAUSE = 0.35  # seconds after each answer, which keeps below the 200 requests a minute of a client with a contact
SLOW = 1  # seconds. An answer that takes longer shows that the server is under load
LONG_PAUSE = 5  # seconds after a slow answer, and before the first retry
ATTEMPTS = 6
TEMPORARY_CODES = re.compile("maxlag|ratelimited|internal_api_error.*")
RESUME = "What was collected is kept: run again later to go on"


def ask(url: str, query: Mapping[str, object], agent: str) -> dict[str, Any]:
    """One answer, after any retries and with the pause that must follow it."""
    headers = {"User-Agent": agent, "Accept-Encoding": "gzip"}
    request = urllib.request.Request(f"{url}?{urllib.parse.urlencode(query)}", headers=headers)
    failures = 0
    while True:
        started = time.monotonic()
        try:
            answer = _ask_once(url, request)
        except TemporaryError as failure:
            wait = max(failure.wait, LONG_PAUSE * 2**failures)
            if (failures := failures + 1) == ATTEMPTS:
                raise InputError(f"{url} failed {ATTEMPTS} times in a row: {failure}. {RESUME}") from failure
            if wait > LONGEST_WAIT:
                raise InputError(f"{url} asks for a wait of {wait / 60:.0f} minutes: {failure}. {RESUME}") from failure
            print(f"warning: {url}: {failure}. Trying again in {wait:.0f} s", file=sys.stderr)
            time.sleep(wait)
        else:
            time.sleep(LONG_PAUSE if time.monotonic() - started > SLOW else PAUSE)
            return answer


def _ask_once(url: str, request: urllib.request.Request) -> dict[str, Any]:
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            headers, body = response.headers, response.read()
        answer = json.loads(gzip.decompress(body) if headers["Content-Encoding"] == "gzip" else body)
    except urllib.error.HTTPError as error:
        if is_temporary(error):
            raise TemporaryError(error, error.headers["Retry-After"]) from error
        raise InputError(f"{url} refuses: {error}. Check distances.wikipedia.api and contact") from error
    except (http.client.InvalidURL, ValueError):
        answer = None
    except (OSError, http.client.HTTPException, EOFError, zlib.error) as error:
        raise TemporaryError(error) from error
    if isinstance(answer, dict) and isinstance(answer.get("error"), dict):  # these come with the status 200
        code, info = answer["error"].get("code", ""), answer["error"].get("info", "")
        if TEMPORARY_CODES.fullmatch(code):
            raise TemporaryError(f"{code} ({info})", headers["Retry-After"])
        raise InputError(f"{url} refuses: {code} ({info})")
    if not isinstance(answer, dict) or not answer.keys() & {"batchcomplete", "continue"}:
        raise InputError(f"{url} does not answer as MediaWiki's api.php does. Check distances.wikipedia.api")
    return answer
