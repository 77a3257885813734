"""Servers on this machine's loopback, and stages run in this process so that they can be pointed at them."""

import http.server
import json
import runpy
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from glotlab.pipeline import params
from support import ROOT


class Quiet(http.server.BaseHTTPRequestHandler):
    def answer(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class FileServer(Quiet):
    """Serves `server.files`, a dictionary of contents by path, and lists the requested paths in `server.asked`."""

    def do_GET(self):
        self.server.asked.append(self.path)
        self.answer(200, self.server.files[self.path]) if self.path in self.server.files else self.answer(404)


@contextmanager
def serving(handler, monkeypatch, tls=None):
    """With `tls`, an SSL context, the server speaks HTTPS."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.asked, server.files = [], {}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def skip_waits(monkeypatch):
    """Retry requests at once. Returns the list of the seconds that each retry would have waited."""
    waits = []
    monkeypatch.setattr("glotlab.pipeline.http_client.time", SimpleNamespace(sleep=waits.append))
    return waits


def run_stage(name, folder, monkeypatch, *arguments, **sections):
    """Run a stage in `folder`, with the default parameters apart from these sections."""
    monkeypatch.chdir(folder)
    monkeypatch.setenv("DVC_ROOT", str(folder))
    monkeypatch.setattr(params, "read_params", lambda: params.with_defaults(json.loads(json.dumps(sections))))
    runpy.run_path(str(ROOT / f"stages/{name}.py"))["main"](*arguments)
