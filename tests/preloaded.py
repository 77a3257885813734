"""Run `dvc`, `glotlab` and `python -m stages` in forks of a process that has already imported their libraries.

Importing torch, MLflow, scikit-learn and DVC is most of what a small stage costs. A fork is still a process of its
own, with the caller's folder, environment and standard streams, and it imports glotlab from that folder. But it is
not the caller's child, so a test about signals, process trees or mounts needs ordinary processes: see `Clone`.

`python preloaded.py SOCKET` is the server. Its client is `CLIENT` in clones.py.
"""

import gc
import importlib
import marshal
import os
import runpy
import select
import shutil
import signal
import socket
import sys
import traceback
from contextlib import suppress
from pathlib import Path

LIBRARIES = """
    dvc.cli.parser dvc.repo.checkout dvc.repo.experiments.run dvc.repo.index dvc.repo.reproduce dvc.stage.run
    dvc.parsing dvc_data.index dvc_data.hashfile.checkout scmrepo.git.backend.dulwich pygit2 filelock joblib psutil
    pydantic.type_adapter rich.progress ruamel.yaml jinja2 matplotlib.figure matplotlib.backends.backend_agg
    matplotlib.backends.backend_pdf fontTools.subset mlflow.store.tracking.sqlalchemy_store numba pandas scipy.stats
    sklearn.cluster sklearn.ensemble sklearn.linear_model tokenizers safetensors.torch pydantic.dataclasses
    dvc_render.vega dulwich.porcelain fontTools.ttLib networkx filetype platformdirs conllu regex omegaconf hydra
    dvc.repo.experiments.queue.celery shared_kernels torch._dynamo typer PIL.WebPImagePlugin bs4 pyzstd
    dvc.repo.datasets dvc_data.index.checkout celery.bin.celery sqlalchemy.dialects.sqlite multiprocessing.popen_fork
"""
ENVIRONMENT = {"MLFLOW_DISABLE_TELEMETRY": "true", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
ROOT = Path(__file__).resolve().parents[1]
FINGERPRINTS_FILE = Path("src/glotlab/fingerprints.py")
FINGERPRINTS = {}  # The names of that module. Its caches are keyed by a file's content, so every clone can use them.


def serve(address):
    """Serve until standard input closes, which it does when pytest ends."""
    os.environ.update(ENVIRONMENT)
    FINGERPRINTS.update(runpy.run_path(str(ROOT / FINGERPRINTS_FILE)))
    gc.disable()
    for name in LIBRARIES.split():
        importlib.import_module(name)
    sys.modules["numba"].njit(lambda: 0)()  # Numba loads most of itself at its first call.
    importlib.import_module("fast_yaml").install(Path(address).parent)
    for file in *ROOT.glob("src/glotlab/**/*.py"), *ROOT.glob("stages/*.py"):
        FINGERPRINTS["file_fingerprint"](file)
        FINGERPRINTS["_imports"](file.read_bytes())
    FINGERPRINTS["_parse"].cache_clear()
    gc.freeze()
    gc.set_threshold(100_000)
    gc.enable()
    clients = {}  # The connection of each running command, by its process id.
    ended, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        print("ready", flush=True)
        while sys.stdin not in (ready := select.select([listener, ended, sys.stdin], [], [])[0]):
            if listener in ready:
                connection = listener.accept()[0]
                clients[start(connection)] = connection
            if ended in ready:
                ended.recv(4096)
                answer(clients)
    shutil.rmtree(Path(address).parent)
    os._exit(0)


def start(connection):
    """Run the client's command in a fork, and return its process id."""
    if child := os.fork():
        return child
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.setsid()
        for number, stream in enumerate(socket.recv_fds(connection, 1, 3)[1]):
            os.dup2(stream, number)
        command, folder, environment = marshal.loads(connection.makefile("rb").read())
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        os._exit(run(command))
    finally:
        os._exit(1)


def answer(clients):
    """Send the status of each command that has ended, as a shell would give it."""
    while clients and (ended := os.waitpid(-1, os.WNOHANG))[0]:
        status = os.waitstatus_to_exitcode(ended[1])
        with clients.pop(ended[0]) as connection, suppress(BrokenPipeError):  # A test may have killed the client.
            connection.sendall(b"%d" % (status if status >= 0 else 128 - status))


def use_the_studys_code():
    """Import glotlab from the current folder, as the command is about to, and spare it a second of fingerprints."""
    if FINGERPRINTS_FILE.exists() and FINGERPRINTS_FILE.read_bytes() == (ROOT / FINGERPRINTS_FILE).read_bytes():
        sys.path.insert(0, str(Path("src").resolve()))
        module = importlib.import_module("glotlab.fingerprints")
        module._source_fingerprint, module._imports = FINGERPRINTS["_source_fingerprint"], FINGERPRINTS["_imports"]


def run(command):
    sys.argv, sys.path[0] = command, str(Path.cwd())
    try:
        sys.path.append(guard := os.environ.get("PYTHONPATH", ""))  # A spawned worker takes its path from here.
        if (customize := Path(guard, "sitecustomize.py")).exists():
            exec(customize.read_text(), {"__file__": str(customize)})
        if command[0] == "stages" or command[:2] in (["glotlab", "plan"], ["glotlab", "prune"]):
            use_the_studys_code()
        if command[0] == "glotlab":
            importlib.import_module("glotlab.cli.main").main()
        else:
            runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
            return 1
        return stop.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    serve(sys.argv[1])
