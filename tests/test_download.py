import hashlib
import http.server
import subprocess
import threading
from dataclasses import replace

import numpy as np
import pytest

from glotlab.errors import InputError
from glotlab.pipeline.fetch import download
from glotlab.pipeline.fetch.download import DownloadConfig, Remote, fetch, git_blob_id, wanted_files
from support import ROOT, SAMPLE

CONTENT = np.random.default_rng(0).bytes(3_000_000)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(begin := int(self.headers["Range"].removeprefix("bytes=").removesuffix("-")))
        if not server.allowances:
            return self.send_error(503)
        if begin >= len(CONTENT) and server.ranges:
            return self.send_error(416)
        body = CONTENT[begin if server.ranges else 0 :]
        self.send_response(206 if server.ranges else 200)
        if server.lengths:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.allowances.pop(0)])  # and then the connection drops

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download.time, "sleep", lambda seconds: None)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.allowances, server.ranges, server.lengths = [], [len(CONTENT)], True, True
        url = f"http://127.0.0.1:{server.server_port}/en.zip"
        server.remote = Remote(url, len(CONTENT), hashlib.sha256(CONTENT).hexdigest())
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("size", [len(CONTENT), None], ids=["size known", "size unknown"])
@pytest.mark.parametrize("ranges", [True, False], ids=["server resumes", "server starts over"])
def test_a_dropped_connection_is_resumed_and_a_whole_file_kept(server, tmp_path, ranges, size):
    server.remote = replace(server.remote, size=size)
    server.allowances, server.ranges = [1_200_000, len(CONTENT)], ranges
    assert fetch(server.remote, tmp_path).read_bytes() == CONTENT
    assert fetch(server.remote, tmp_path).read_bytes() == CONTENT
    assert server.asked == [0, 1_200_000]


def test_a_later_run_goes_on_where_a_failed_one_stopped(server, tmp_path):
    server.allowances = [500_000]
    with pytest.raises(InputError, match=r"stopped at 500,000 of 3,000,000 bytes: HTTP Error 503.*resume"):
        fetch(server.remote, tmp_path)
    server.allowances = [2_500_000]
    assert fetch(server.remote, tmp_path).read_bytes() == CONTENT


def test_a_wrong_checksum_is_refused_and_discarded(server, tmp_path):
    with pytest.raises(InputError, match=f"has the SHA-256 {server.remote.digest}, not 00"):
        fetch(replace(server.remote, digest="00" * 32), tmp_path)
    assert [path for path in tmp_path.iterdir() if path.suffix != ".lock"] == []


def test_a_damaged_copy_is_fetched_again(server, tmp_path):
    (tmp_path / server.remote.digest).write_bytes(CONTENT[:10])
    assert fetch(server.remote, tmp_path).read_bytes() == CONTENT


@pytest.mark.parametrize("ranges", [True, False], ids=["server resumes", "server starts over"])
def test_a_file_of_unknown_size_that_had_all_arrived_is_accepted(server, tmp_path, ranges):
    server.ranges = ranges
    (tmp_path / f"{server.remote.digest}.partial").write_bytes(CONTENT)
    assert fetch(replace(server.remote, size=None), tmp_path).read_bytes() == CONTENT


def test_where_nobody_knows_the_size_the_hash_finds_a_short_file(server, tmp_path):
    server.allowances, server.lengths, remote = [1000, len(CONTENT)], False, replace(server.remote, size=None)
    with pytest.raises(InputError, match="It was discarded"):
        fetch(remote, tmp_path)
    assert fetch(remote, tmp_path).read_bytes() == CONTENT


@pytest.mark.parametrize("content", [b"", b"a,b\r\n", CONTENT], ids=["empty", "crlf", "large"])
def test_blob_ids_are_gits(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    printed = subprocess.check_output(["git", "hash-object", "--no-filters", "file"], cwd=tmp_path, text=True)
    assert git_blob_id(tmp_path / "file") == printed.strip()


def test_the_manifest_has_the_ten_languages_and_names_any_other():
    config = DownloadConfig(str(ROOT / SAMPLE.download.manifest))
    remotes = wanted_files(config, list(SAMPLE.languages))
    assert all(
        remote.url.endswith(f"/v8/raw/{name}.zip") and len(remote.digest) == 64 for name, remote in remotes.items()
    )
    with pytest.raises(InputError, match="has no 'de'"):
        wanted_files(config, ["de"])
