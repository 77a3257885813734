import gzip
import json
import re
import time
from dataclasses import replace
from email.utils import formatdate
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from glotlab.errors import InputError
from glotlab.pipeline import http_client, wikipedia
from glotlab.pipeline.files import read_table, write
from glotlab.pipeline.wikipedia import WikipediaConfig, collect
from loopback import Quiet, run_stage, serving

MAXLAG = json.dumps({"error": {"code": "maxlag", "info": "Waiting for db1: 7 seconds lagged"}}).encode()


class Wiki(Quiet):
    """Pages as MediaWiki does: the generator holds its place until the batch has all its extracts."""

    def do_GET(self):
        wiki, address = self.server, urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        wiki.asked.append(SimpleNamespace(path=address.path, query=query, agent=self.headers["User-Agent"]))
        wiki.clock += wiki.seconds
        if fault := wiki.faults.get(len(wiki.asked)):
            return self.answer(*fault)
        start, done = int(query.get("grncontinue", 0)), int(query.get("excontinue", 0))
        batch = wiki.leads[start : (end := start + int(query["grnlimit"]))]
        pages = [{"pageid": start + i, "ns": 0, "title": "T"} for i in range(len(batch))]
        for page, lead in list(zip(pages, batch, strict=True))[done : (done := done + wiki.extracts)]:
            page["extract"] = lead
        answer = {"query": {"pages": pages}}
        if done < len(batch):
            answer["continue"] = {"excontinue": done, "grncontinue": start, "continue": "grncontinue||"}
        else:
            answer["batchcomplete"] = True
            if end < len(wiki.leads):
                answer["continue"] = {"grncontinue": end, "continue": "grncontinue||"}
        body = json.dumps(answer).encode()
        zipped = self.headers["Accept-Encoding"] == "gzip"
        self.answer(200, gzip.compress(body) if zipped else body, {"Content-Encoding": "gzip"} if zipped else {})


@pytest.fixture
def wiki(monkeypatch):
    with serving(Wiki, monkeypatch) as server:
        server.leads, server.extracts, server.faults = [f"Статья {i}" for i in range(200)], 20, {}
        server.slept, server.clock, server.seconds = [], 0, 0.1
        server.config = WikipediaConfig(f"{server.url}/{{edition}}/api.php", 50, "me@example.org")
        clock = SimpleNamespace(sleep=server.slept.append, monotonic=lambda: server.clock)
        for module in wikipedia, http_client:
            monkeypatch.setattr(module, "time", clock)
        yield server


@pytest.mark.parametrize("extracts", [20, 7])
def test_paging_misses_and_repeats_nothing(wiki, tmp_path, extracts):
    wiki.extracts = extracts
    assert collect("ru", wiki.config, tmp_path) == wiki.leads[:50]
    assert len(wiki.asked) == {20: 3, 7: 8}[extracts]


def test_requests_name_their_sender_and_keep_to_the_limits(wiki, tmp_path):
    collect("ru", wiki.config, tmp_path)
    for request in wiki.asked:
        assert re.fullmatch(r"glotlab-bot/[\d.]+ \(me@example\.org\)", request.agent)
        assert request.path == "/ru/api.php"
        wanted = {"maxlag": "5", "exlimit": "20", "exintro": "1", "explaintext": "1", "grnnamespace": "0"}
        assert wanted.items() <= request.query.items()
    assert len(wiki.slept) == len(wiki.asked)
    assert 60 / min(wiki.slept) < 200


def test_a_slow_answer_is_followed_by_a_longer_pause(wiki, tmp_path):
    wiki.seconds = 1.5
    collect("ru", wiki.config, tmp_path)
    assert wiki.slept == [5, 5, 5]


def test_empty_leads_do_not_count_and_paragraphs_are_lines(wiki, tmp_path):
    wiki.leads = ["", " \n", "one\n\ntwo\n", "three", "four"]
    assert collect("ru", replace(wiki.config, articles=2), tmp_path) == ["one", "two", "three"]


def test_a_small_edition_gives_what_it_has_and_is_not_asked_again(wiki, tmp_path, capsys):
    wiki.leads = wiki.leads[:30]
    assert collect("ru", wiki.config, tmp_path) == collect("ru", wiki.config, tmp_path) == wiki.leads
    assert len(wiki.asked) == 2
    assert "has only 30 articles" in capsys.readouterr().err


def test_what_was_collected_is_kept_and_only_added_to(wiki, tmp_path):
    first = collect("ru", wiki.config, tmp_path)
    wiki.leads = [f"{lead}, edited" for lead in wiki.leads]
    assert collect("ru", replace(wiki.config, contact="https://example.org/me"), tmp_path) == first
    assert collect("ru", replace(wiki.config, articles=10), tmp_path) == first[:10]
    assert len(wiki.asked) == 3
    more = collect("ru", replace(wiki.config, articles=90), tmp_path)
    assert more[:50] == first
    assert [lead.removesuffix(", edited") for lead in more] == [f"Статья {i}" for i in range(90)]
    assert collect("uk", wiki.config, tmp_path) == wiki.leads[:50]


def test_failures_back_off_and_a_later_run_resumes(wiki, tmp_path):
    wiki.faults = dict.fromkeys(range(3, 9), (503,))
    with pytest.raises(InputError, match=r"failed 6 times in a row: HTTP Error 503.*run again"):
        collect("ru", wiki.config, tmp_path)
    assert wiki.slept[2:] == [5, 10, 20, 40, 80]
    assert collect("ru", replace(wiki.config, articles=40), tmp_path) == wiki.leads[:40]
    assert len(wiki.asked) == 8
    assert collect("ru", wiki.config, tmp_path) == wiki.leads[:50]


@pytest.mark.parametrize(
    ("fault", "wait"),
    [
        ((429, b"", {"Retry-After": 39}), 39),
        ((429, b"", {"Retry-After": 1}), 5),
        ((429, b"", {"Retry-After": "soon"}), 5),
        ((403, b"", {"Retry-After": 9}), 9),
        ((200, MAXLAG, {"Retry-After": 8}), 8),
        ((200, b'{"query', {"Content-Length": 100}), 5),
    ],
)
def test_a_temporary_refusal_is_waited_out_and_the_same_page_asked_for(wiki, tmp_path, fault, wait):
    wiki.faults = {2: fault}
    assert collect("ru", wiki.config, tmp_path) == wiki.leads[:50]
    assert wiki.slept[1] == wait
    assert wiki.asked[1].query == wiki.asked[2].query


def test_a_lag_that_lasts_is_named(wiki, tmp_path):
    wiki.faults = dict.fromkeys(range(1, 7), (200, MAXLAG))
    with pytest.raises(InputError, match=r"failed 6 times in a row: maxlag.*run again"):
        collect("ru", wiki.config, tmp_path)
    assert wiki.slept == [5, 10, 20, 40, 80]


def test_retry_after_may_be_a_date(wiki, tmp_path):
    wiki.faults = {1: (503, b"", {"Retry-After": formatdate(time.time() + 300, usegmt=True)})}
    collect("ru", wiki.config, tmp_path)
    assert 240 < wiki.slept[0] <= 300


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((403,), "HTTP Error 403.* Check distances.wikipedia.api"),
        ((429, b"", {"Retry-After": 3600}), "rate limit.* a wait of 60 minutes"),
        ((200, b"<html>Log in to this network</html>"), "does not answer as MediaWiki"),
        ((200, b'{"error": "no such route"}'), "does not answer as MediaWiki"),
        ((200, b'{"error": {"code": "readapidenied", "info": "Log in"}}'), r"readapidenied \(Log in\)"),
        ((200, b'{"batchcomplete": true, "warnings": {}, "query": {"pages": [{"pageid": 1}]}}'), "TextExtracts"),
    ],
)
def test_a_lasting_refusal_stops_at_once(wiki, tmp_path, fault, message):
    wiki.faults = {1: fault}
    with pytest.raises(InputError, match=message):
        collect("ru", wiki.config, tmp_path)
    assert len(wiki.asked) == 1


def test_paging_that_stands_still_is_noticed(wiki, tmp_path):
    wiki.faults = dict.fromkeys([1, 2], (200, b'{"continue": {"grncontinue": "0"}}'))
    with pytest.raises(InputError, match="the same page of results again"):
        collect("ru", wiki.config, tmp_path)


def test_a_damaged_answer_is_named_and_can_be_replaced(wiki, tmp_path):
    collect("ru", wiki.config, tmp_path)
    (damaged := next(tmp_path.rglob("000002.json"))).write_text("{")
    with pytest.raises(InputError, match=r"000002\.json is damaged"):
        collect("ru", wiki.config, tmp_path)
    damaged.unlink()
    assert len(set(collect("ru", wiki.config, tmp_path))) == 50


def test_nothing_is_asked_without_a_contact(wiki, tmp_path):
    with pytest.raises(InputError, match=r"distances\.wikipedia\.contact is not set"):
        collect("ru", replace(wiki.config, contact=None), tmp_path)
    assert wiki.asked == []


@pytest.mark.parametrize(
    "change",
    [{"contact": "me"}, {"contact": "a@b.org\nX: y"}, {"api": "http://127.0.0.1/api.php"}, {"articles": 0}],
)
def test_bad_settings_name_their_key(wiki, change):
    with pytest.raises(InputError, match=f"^{next(iter(change))} is"):
        replace(wiki.config, **change)


def test_the_stage_collects_each_included_languages_edition(wiki, tmp_path, monkeypatch):
    rows = ["en,eng,1,2,True,en", "fil,fil,3,4,True,tl", "no,nor,5,6,True,no", "de,deu,7,8,False,de"]
    header = "code,iso639_3,latitude,longitude,included,wikipedia"
    write(tmp_path / "data/features/languages.csv", "\n".join([header, *rows]))
    sizes = {"subwords": 300, "characters": 5, "words": 5}
    config = {"text": "wikipedia", "folder": ".", "wikipedia": vars(wiki.config), "sizes": sizes}
    run_stage("distances", tmp_path, monkeypatch, distances=config)
    assert {request.path for request in wiki.asked} == {"/en/api.php", "/tl/api.php", "/no/api.php"}
    texts = read_table(tmp_path / "data/distances/texts.csv")
    assert texts[["language", "lines"]].to_numpy().tolist() == [["en", 50], ["fil", 50], ["no", 50]]
    assert list(tmp_path.glob(".work/downloads/wikipedia/tl-*/000001.json"))
