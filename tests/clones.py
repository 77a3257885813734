"""Temporary clones of the project, in which tests drive the real git, DVC and MLflow."""

import hashlib
import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager, suppress
from functools import cache
from pathlib import Path

import yaml
from filelock import FileLock
from ruamel.yaml import YAML

from fast_yaml import Dumper, Loader
from glotlab.pipeline.files import write
from glotlab.pipeline.new_study import FILE_LIST, study_files
from glotlab.pipeline.params import read_params
from support import ROOT

# The smoke preset, cut down. Each language has four transformers: the original order, two θ and reversal.
SMALL = {
    "languages": ["en", "fi"],
    "grid.transformer.thetas": [0, 1],
    "grid.ngram.thetas": [0, 1],
    "run.workers": 1,
}
# A clone does not inherit these. DVC runs its stages in $SHELL, and byte-code spares every stage a compilation.
FOREIGN_VARIABLES = ("DVC_", "MLFLOW_", "GIT_", "AWS_", "PYTEST", "CI", "SHELL", "PYTHONDONTWRITEBYTECODE")
SHARED_KERNELS = {
    "NUMBA_CACHE_DIR": str(ROOT / "tests/__pycache__/kernels"),
    "NUMBA_CACHE_LOCATOR_CLASSES": "shared_kernels.ByContent",
}

# Loaded by every Python process of a clone: refuses, and records, any use of the network but a test's own server.
NETWORK_GUARD = """
import os, sys

def guard(event, args):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        address = args[:2]
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        address = args[1][:2]
    else:
        return
    if ":".join(map(str, address)) != os.environ.get("TEST_SERVER"):
        with open(os.path.join(os.path.dirname(__file__), "network.log"), "a") as log:
            print(sys.argv, event, args, file=log)
        raise OSError("the pipeline must not use the network")

sys.addaudithook(guard)
"""
# Hands a command to the server of preloaded.py. It imports `_socket`, since `socket` would double its time.
CLIENT = """
import _socket, marshal, os, struct, sys

connection = _socket.socket(_socket.AF_UNIX)
connection.connect(sys.argv[1])
connection.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("3i", 0, 1, 2))])
connection.sendall(marshal.dumps([sys.argv[2:], os.getcwd(), dict(os.environ)]))
connection.shutdown(_socket.SHUT_WR)
os._exit(int(connection.recv(16)))
"""


def _own_environment():
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN_VARIABLES)}
    return inherited | SHARED_KERNELS


@cache
def _preloaded_commands():
    """Start the server of preloaded.py. Returns it, and a folder for PATH with commands that are its clients."""
    folder = Path(tempfile.mkdtemp(prefix="glotlab"))  # pytest's own folders are too deep for a socket's address.
    address = str(folder / "socket")
    client, python = shlex.join([sys.executable, "-IS", "-c", CLIENT, address]), shlex.quote(sys.executable)
    commands = {
        "dvc": f'exec {client} dvc "$@"',
        "glotlab": f'exec {client} glotlab "$@"',
        "python": f'if [ "$1 $2" = "-m stages" ]; then shift; exec {client} "$@"; fi; exec {python} "$@"',
    }
    for name, command in commands.items():
        (folder / name).write_text(f"#!/bin/sh\n{command}\n")
        (folder / name).chmod(0o755)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen(
        [sys.executable, "-u", ROOT / "tests/preloaded.py", address], env=_own_environment(), **pipes
    )
    assert server.stdout.readline() == b"ready\n"
    return server, folder


class Clone:
    """`folder` is the repository. Its parent holds the network guard and DVC's own state.

    `run` spares DVC and the stages their imports, unless `preloaded` is turned off. `start` never does.
    """

    def __init__(self, home):
        self.folder, self.network_log, self.log = home / "étude 1", home / "guard/network.log", home / "repro.log"
        (home / "guard").mkdir(parents=True, exist_ok=True)
        (home / "guard/sitecustomize.py").write_text(NETWORK_GUARD)
        shutil.copy(ROOT / "tests/shared_kernels.py", home / "guard")
        self.preloaded = True
        self.env = _own_environment() | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(home / "guard"),
            "DVC_SITE_CACHE_DIR": str(home / "dvc"),
        }

    def start(self, *command):
        """In a process group of its own, which a test can signal."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
        # Tests that a script starts in the background ignore Ctrl-C, and would hand that down.
        options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        return subprocess.Popen(command, cwd=self.folder, env=self.env, stdin=subprocess.DEVNULL, **options)

    def run(self, *command, status=0):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        env = dict(self.env)
        if self.preloaded and command[0] in ("dvc", "glotlab", "python", "sh"):
            env["PATH"] = f"{_preloaded_commands()[1]}{os.pathsep}{env['PATH']}"
        done = subprocess.run(command, cwd=self.folder, env=env, stdin=subprocess.DEVNULL, **options)
        assert (done.returncode != 0) == (status != 0), done.stdout
        assert "Traceback" not in done.stdout, done.stdout
        return done.stdout

    def stage(self, *arguments, status=0):
        """Run one stage by hand, without DVC."""
        return self.run("python", "-m", "stages", *arguments, status=status)

    def force(self, *stages, status=0):
        """Have DVC run these stages and no others."""
        return self.run("dvc", "repro", "--force", "--single-item", *stages, status=status)

    @contextmanager
    def entered(self):
        """Call the library in this process, as a stage of the clone would."""
        read_params.cache_clear()
        try:
            with chdir(self.folder):
                yield
        finally:
            read_params.cache_clear()

    def plan(self):
        return json.loads(self.run("sh", "-c", "glotlab plan --json 2>/dev/null"))

    def append(self, name, code):
        with (self.folder / name).open("a") as file:
            file.write(f"\n{code}\n")

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def set(self, values):
        """Give dotted keys of params.yaml new values."""
        params = (editor := YAML()).load(self.folder / "params.yaml")
        for key, value in values.items():
            *sections, last = key.split(".")
            section = params
            for name in sections:
                section = section[name]
            assert last in section
            section[last] = value
        editor.dump(params, self.folder / "params.yaml")

    def cut_after(self, last):
        """Drop the later stages. Each DVC command takes time in proportion to dvc.lock, which it parses often."""
        files = {name: yaml.load((self.folder / name).read_text(), Loader) for name in ("dvc.yaml", "dvc.lock")}
        names = list(files["dvc.yaml"]["stages"])
        kept = names[: names.index(last) + 1]
        del files["dvc.yaml"]["plots"]
        for name, content in files.items():
            content["stages"] = {key: stage for key, stage in content["stages"].items() if key.split("@")[0] in kept}
            (self.folder / name).write_text(yaml.dump(content, Dumper=Dumper, sort_keys=False, allow_unicode=True))
        self.commit()

    def allow(self, port):
        """Let the clone reach a server that the test started."""
        self.env |= {"TEST_SERVER": f"127.0.0.1:{port}", "no_proxy": "127.0.0.1"}

    @contextmanager
    def serving(self, port, *command):
        """Run a server that listens on that port of the loopback."""
        self.allow(port)
        with (log := self.folder.with_name("server.log")).open("w") as file:
            options = {"stdout": file, "stderr": file, "start_new_session": True}
            server = subprocess.Popen(command, cwd=self.folder.parent, env=self.env, **options)
        try:
            while True:
                assert server.poll() is None, log.read_text()
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()

    def copy(self, home):
        """Everything, ignored files too. Files that are linked to each other stay so."""
        subprocess.run(["cp", "-a", self.folder, (copy := Clone(home)).folder], check=True)
        return copy

    def git_clone(self, home):
        """What is committed, and no more."""
        self.run("git", "clone", self.folder, (clone := Clone(home)).folder)
        clone.identify()
        return clone

    def share(self, remote, home):
        """Push to a remote with these settings, and return a fresh clone that has not pulled from it yet."""
        fresh = self.git_clone(home)
        fresh.env = self.env | {name: fresh.env[name] for name in ("PYTHONPATH", "DVC_SITE_CACHE_DIR")}
        self.run("dvc", "remote", "add", "--local", "--default", "shared", remote["url"])
        for name in remote.keys() - {"url"}:
            self.run("dvc", "remote", "modify", "--local", "shared", name, remote[name])
        shutil.copy(self.folder / ".dvc/config.local", fresh.folder / ".dvc")
        self.run("dvc", "push")
        assert self.run("git", "status", "--porcelain") == ""
        return fresh

    def move_cache(self):
        """DVC 3.67 cannot start a temporary or queued experiment while the path of its cache has an accent."""
        cache = (self.folder / ".dvc/cache").rename(self.folder.with_name("cache"))
        self.run("dvc", "cache", "dir", "--local", cache)

    def identify(self):
        self.run("git", "config", "user.name", "glotlab tests")
        self.run("git", "config", "user.email", "tests@example.invalid")

    def commit(self):
        self.run("git", "add", "-A")
        self.run("git", "commit", "--allow-empty", "-m", "Run")

    def show(self, revision, name):
        """A file as an experiment or a commit has it."""
        found = self.run("git", "for-each-ref", "--format=%(objectname)", f"refs/exps/**/{revision}").strip()
        return self.run("git", "show", f"{found or revision}:{name}")

    def mlflow(self):
        from mlflow import MlflowClient

        return MlflowClient(f"sqlite:///{self.folder / 'mlflow.db'}")


def pushed(clone, folder, up_to=None):
    """Push the run, or its stages up to one, to `folder/remote`. Returns a new clone that has not pulled yet."""
    if up_to:
        clone.cut_after(up_to)
    return clone.share({"url": folder / "remote"}, folder / "fresh")


def runs_in(client, query=""):
    """Newest first, in all of MLflow's experiments: a copied project starts a new one."""
    return client.search_runs([experiment.experiment_id for experiment in client.search_experiments()], query)


def children_of(client, run):
    return runs_in(client, f"tags.mlflow.parentRunId = '{run.info.run_id}'")


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def ran(output):
    return re.findall(r"Running stage '(.+)'", output)


def trained(output):
    """How many transformers each language trained, where its stage ran."""
    return {language: int(count) for language, count in re.findall(r"^(.+): (\d+) trained", output, re.MULTILINE)}


def scored(output):
    """The languages that `surprisal` scored, and did not take from the work store. They end in any order."""
    return sorted(re.findall(r"^(.+): scored$", output, re.MULTILINE))


def finished_run(home):
    """The files that `glotlab init` lays out, with the SMALL parameters, reproduced in ordinary processes."""

    def build(clone):
        for folder in "src", "stages", "metrics", "plots":
            shutil.rmtree(clone.folder / folder, ignore_errors=True)
        for name, content in study_files().items():
            write(clone.folder / name, content)
        clone.preloaded = False
        clone.run("git", "init")
        clone.identify()
        clone.run("glotlab", "preset", "smoke")
        clone.set(SMALL)

    return _built_once(home, build)


def smoke_run(home, finished):
    """The smoke preset, grown from the finished run: a language and a θ more."""

    def build(clone):
        shutil.rmtree(clone.folder, ignore_errors=True)
        finished.copy(home).run("glotlab", "preset", "smoke")

    return _built_once(home, build)


def _built_once(home, build):
    """Once for all of pytest's workers. A run kept from an earlier call is updated if the project has changed."""
    home.mkdir(parents=True, exist_ok=True)
    files = [
        (str(name), content) for name, content in study_files().items() if name.suffix != ".md" and name != FILE_LIST
    ]
    version, stamp = hashlib.sha256(repr([SMALL, files]).encode()).hexdigest(), home / "version"
    with FileLock(home / "lock"):
        clone = Clone(home)
        if not stamp.exists() or stamp.read_text() != version:
            stamp.unlink(missing_ok=True)
            build(clone)
            clone.log.write_text(clone.run("dvc", "repro"))
            clone.commit()
            stamp.write_text(version)
    return Clone(home)
