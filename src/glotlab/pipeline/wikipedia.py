"""Collect the lead paragraphs of random Wikipedia articles, and keep them for later runs."""

import gzip
import hashlib
import http.client
import json
import re
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from glotlab.errors import InputError
from glotlab.pipeline.files import write_json
from glotlab.pipeline.http_client import LONGEST_WAIT, TemporaryError, is_temporary
from glotlab.pipeline.progress import ProgressBar
from glotlab.settings import require, require_at_least

BATCH = 20  # the most extracts that one answer holds
QUERY = {
    "action": "query",
    "format": "json",
    "formatversion": 2,
    "maxlag": 5,  # be refused while the databases lag by more seconds than this
    "generator": "random",
    "grnnamespace": 0,
    "grnfilterredir": "nonredirects",
    "grnlimit": BATCH,
    "prop": "extracts",
    "exintro": 1,
    "explaintext": 1,
    "exlimit": BATCH,
}
NO_CONTACT = (
    "distances.wikipedia.contact is not set, and Wikipedia asks who is collecting its text. Set it to your "
    "email address or the URL of your page; or set distances.text to folder, to read distances.folder"
)


@dataclass(frozen=True)
class WikipediaConfig:
    api: str
    articles: int
    contact: str | None  # the user's own, so no preset has it

    def __post_init__(self) -> None:
        require_at_least(self, articles=1)
        address = self.api.isascii() and re.fullmatch(r"https?://[^\s?#\[\]]+", self.api) and "{edition}" in self.api
        require(self, "api", bool(address), "the address of api.php, with {edition} for the edition's code")
        if self.contact:
            reachable = re.fullmatch("[ -~]+", self.contact) and re.search(r"(\w@|https?://)[\w-]+\.\w", self.contact)
            require(self, "contact", bool(reachable), "your email address or the full URL of your page, in ASCII")


def _user_agent(config: WikipediaConfig) -> str:
    """The contact must be the operator's: the project's would put all its users under one rate limit."""
    if not config.contact:
        raise InputError(NO_CONTACT)
    return f"glotlab-bot/{version('glotlab')} ({config.contact})"


def collect(edition: str, config: WikipediaConfig, downloads: Path) -> list[str]:
    """The paragraphs of the first `config.articles` leads, or of all if the edition has fewer. Empty ones don't count.

    Each answer is kept as it arrives. A later run reads those, and asks only for what they lack.
    """
    url = config.api.replace("{edition}", edition)
    folder = downloads / "wikipedia" / f"{edition}-{hashlib.sha256(url.encode()).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / "lock"):  # one request at a time, also among experiments that run together
        leads, exhausted, number = _kept(folder)
        # A new random start, not a stored `continue`, which may have expired. An article met again counts once.
        answers = _answers(url, _user_agent(config))
        progress = ProgressBar(f"Collecting Wikipedia's articles in {edition}")
        try:
            if not exhausted and len(leads) < config.articles:
                progress.add(config.articles - len(leads))
            while not exhausted and len(leads) < config.articles:
                found, exhausted = next(answers)
                write_json(folder / f"{(number := number + 1):06}.json", {"leads": found, "last": exhausted})
                for _ in range(min(len(found.keys() - leads.keys()), config.articles - len(leads))):
                    progress.advance()
                leads = _merged(leads, found)
        finally:
            progress.close()
    if len(leads) < config.articles:
        print(f"warning: {url} has only {len(leads):,} articles with a lead", file=sys.stderr)
    return [line for lead in list(leads.values())[: config.articles] for line in lead.split("\n") if line.strip()]


def _merged(leads: dict[str, str], found: Mapping[str, str]) -> dict[str, str]:
    """The first copy of an article stays, so that asking for more never changes what came before."""
    for page, lead in found.items():
        leads.setdefault(page, lead)
    return leads


def _kept(folder: Path) -> tuple[dict[str, str], bool, int]:
    """The leads by page id, whether the edition has no more, and the number of the last answer."""
    leads: dict[str, str] = {}
    exhausted, number = False, 0
    for path in sorted(folder.glob("[0-9]*.json")):
        try:
            answer = json.loads(path.read_bytes())
            leads, exhausted, number = _merged(leads, answer["leads"]), answer["last"], int(path.stem)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged. Delete it, and other articles will take its place") from error
    return leads, exhausted, number


def _answers(url: str, agent: str) -> Iterator[tuple[dict[str, str], bool]]:
    """Each answer's leads by page id, and whether it is the last."""
    place: dict[str, object] = {}
    while True:
        answer = ask(url, QUERY | place, agent)  # the first request with the latest `continue`, and no earlier one
        pages = answer.get("query", {}).get("pages", [])
        # A page with no extract gets it in a later answer, under `excontinue`.
        leads = {str(page["pageid"]): page["extract"] for page in pages if "extract" in page}
        if "warnings" in answer and not leads:
            raise InputError(f"{url} gives no extracts. It needs the TextExtracts extension: {answer['warnings']}")
        if place and answer.get("continue") == place:
            raise InputError(f"{url} gives the same page of results again. {RESUME}")
        place = answer.get("continue", {})
        yield {page: lead for page, lead in leads.items() if lead.strip()}, not place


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
