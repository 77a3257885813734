"""Servers on this machine's loopback, and stages run in this process so that they can be pointed at them."""

import http.server
import json
import runpy
import threading
from contextlib import contextmanager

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


@contextmanager
def serving(handler, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        server.url, server.asked = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def run_stage(name, folder, monkeypatch, *arguments, **sections):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("DVC_ROOT", str(folder))
    monkeypatch.setattr(params, "read_params", lambda: params.with_defaults(json.loads(json.dumps(sections))))
    runpy.run_path(str(ROOT / f"stages/{name}.py"))["main"](*arguments)
