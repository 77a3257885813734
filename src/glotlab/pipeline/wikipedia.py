"""Collect the lead paragraphs of random Wikipedia articles, and keep them for later runs.

The requests follow Wikimedia's rules for programs. Those are on the pages API:Etiquette and Wikimedia APIs/Rate limits
of mediawiki.org, and in the robot and User-Agent policies that they link to.
"""

import hashlib
import json
import re
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from filelock import FileLock

from glotlab.errors import InputError
from glotlab.pipeline.files import write_json
from glotlab.pipeline.progress import ProgressBar
from glotlab.settings import require, require_at_least

BATCH = 20  # The most extracts that one response holds.
QUERY = {
    "action": "query",
    "format": "json",
    "formatversion": 2,
    "maxlag": 5,  # The server refuses while its databases lag by more seconds than this.
    "generator": "random",
    "grnnamespace": 0,
    "grnfilterredir": "nonredirects",
    "grnlimit": BATCH,
    "prop": "extracts",
    "exintro": 1,
    "explaintext": 1,
    "exlimit": BATCH,
}
PAUSE_SECONDS = 0.35  # After each response. A client that gives a contact may send 200 requests a minute.
SLOW_SECONDS = 1  # A response that takes longer shows that the server is under load.
LONG_PAUSE_SECONDS = 5  # After a slow response, and before the first retry.
ATTEMPTS = 6
TEMPORARY_CODES = re.compile("maxlag|ratelimited|internal_api_error.*")
RESUME = "What was collected is kept: run again later to go on"
NO_CONTACT = (
    "distances.wikipedia.contact is not set, and Wikipedia asks who is collecting its text. Set it to your "
    "email address or the URL of your page; or set distances.text to folder, to read distances.folder"
)


@dataclass(frozen=True)
class WikipediaConfig:
    api: str
    articles: int
    contact: str | None  # It is the user's own, so no preset sets it.

    def __post_init__(self) -> None:
        require_at_least(self, articles=1)
        address = self.api.isascii() and re.fullmatch(r"https?://[^\s?#\[\]]+", self.api) and "{edition}" in self.api
        require(self, "api", bool(address), "the address of api.php, with {edition} for the edition's code")
        if self.contact:
            reachable = re.fullmatch("[ -~]+", self.contact) and re.search(r"(\w@|https?://)[\w-]+\.\w", self.contact)
            require(self, "contact", bool(reachable), "your email address or the full URL of your page, in ASCII")


def collect(edition: str, config: WikipediaConfig, downloads: Path) -> list[str]:
    """The paragraphs of the first `config.articles` non-empty leads, or of all if the edition has fewer.

    Each response is saved under `downloads` as it arrives. A later run reads those, and requests only what they lack.
    """
    if not config.contact:
        raise InputError(NO_CONTACT)
    # The contact must be the user's. The project's would put all its users under one rate limit.
    user_agent = f"glotlab-bot/{version('glotlab')} ({config.contact})"
    url = config.api.replace("{edition}", edition)
    folder = downloads / "wikipedia" / f"{edition}-{hashlib.sha256(url.encode()).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    # The lock allows one request at a time, also among experiments that run together.
    with FileLock(folder.parent / "lock"), ProgressBar(f"Collecting Wikipedia's articles in {edition}") as progress:
        leads, exhausted, number = _read_saved(folder)
        # Paging starts at a new random article, since a saved `continue` token may have expired.
        batches = _batches(url, user_agent)
        if not exhausted and len(leads) < config.articles:
            progress.add(config.articles - len(leads))
        while not exhausted and (count := len(leads)) < config.articles:
            batch, exhausted = next(batches)
            number += 1
            write_json(folder / f"{number:06}.json", {"leads": batch, "last": exhausted})
            _add_new(leads, batch)
            progress.advance(min(len(leads), config.articles) - count)
    if len(leads) < config.articles:
        print(f"warning: {url} has only {len(leads):,} articles with a lead", file=sys.stderr)
    return [line for lead in list(leads.values())[: config.articles] for line in lead.split("\n") if line.strip()]


def _read_saved(folder: Path) -> tuple[dict[str, str], bool, int]:
    """The saved leads by page id, whether the edition has no more, and the number of the last saved batch."""
    leads: dict[str, str] = {}
    exhausted, number = False, 0
    for path in sorted(folder.glob("[0-9]*.json")):
        try:
            saved = json.loads(path.read_bytes())
            _add_new(leads, saved["leads"])
            exhausted, number = saved["last"], int(path.stem)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged. Delete it, and other articles will take its place") from error
    return leads, exhausted, number


def _add_new(leads: dict[str, str], batch: Mapping[str, str]) -> None:
    """An article that comes twice keeps its first text, so a larger sample starts with the smaller one."""
    for page, lead in batch.items():
        leads.setdefault(page, lead)


def _batches(url: str, user_agent: str) -> Iterator[tuple[dict[str, str], bool]]:
    """Page through random articles. Yields each response's leads by page id, and whether it is the last."""
    continuation: dict[str, object] = {}
    while True:
        answer = _query(url, QUERY | continuation, user_agent)
        pages = answer.get("query", {}).get("pages", [])
        # A page with no extract gets it in a later response, under `excontinue`.
        leads = {str(page["pageid"]): page["extract"] for page in pages if "extract" in page}
        if "warnings" in answer and not leads:
            raise InputError(f"{url} gives no extracts. It needs the TextExtracts extension: {answer['warnings']}")
        if continuation and answer.get("continue") == continuation:
            raise InputError(f"{url} gives the same page of results again. {RESUME}")
        continuation = answer.get("continue", {})
        yield {page: lead for page, lead in leads.items() if lead.strip()}, not continuation


def _query(url: str, query: Mapping[str, object], user_agent: str) -> dict[str, Any]:
    """Send one query to the API, retry it after temporary failures, and pause afterwards."""
    from glotlab.pipeline import http_client  # This is slow to import.

    headers = {"User-Agent": user_agent, "Accept-Encoding": "gzip"}
    retry = http_client.backoff(ATTEMPTS, LONG_PAUSE_SECONDS)
    try:
        while True:
            started = time.monotonic()
            with http_client.get(f"{url}?{urlencode(query)}", headers, retry) as response:
                try:
                    answer = _parse(url, response.content)
                    break
                except (OSError, _BusyError) as error:  # `requests` raises an OSError if the body breaks off.
                    retry = retry.after_bad_body(error, response)
    except http_client.RequestError as error:
        advice = "Check distances.wikipedia.api and contact" if error.status else RESUME
        raise InputError(f"{url}: {error}. {advice}") from error
    time.sleep(LONG_PAUSE_SECONDS if time.monotonic() - started > SLOW_SECONDS else PAUSE_SECONDS)
    return answer


class _BusyError(Exception):
    """MediaWiki reports a temporary failure."""


def _parse(url: str, body: bytes) -> dict[str, Any]:
    """Decode a response. MediaWiki sends its own errors with the status 200."""
    try:
        answer = json.loads(body)
    except ValueError:
        answer = None
    if isinstance(answer, dict) and isinstance(answer.get("error"), dict):
        code, info = answer["error"].get("code", ""), answer["error"].get("info", "")
        if TEMPORARY_CODES.fullmatch(code):
            raise _BusyError(f"{code} ({info})")
        raise InputError(f"{url} refuses: {code} ({info})")
    if not isinstance(answer, dict) or not answer.keys() & {"batchcomplete", "continue"}:
        raise InputError(f"{url} does not answer as MediaWiki's api.php does. Check distances.wikipedia.api")
    return answer
