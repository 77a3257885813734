"""Two SLURMs for the tests: a real one of one node on loopback, and a stand-in for its commands."""

import ipaddress
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

# A job is a file, in a folder for each cluster. The file `COMMAND.error` makes that command fail with its text.
# The options, and what is printed, are those of SLURM 22.05.
STAND_IN = r"""#!/usr/bin/env bash
cd "$(dirname "$0")"
command=$(basename "$0") cluster=local
echo "$command" >> calls
if error=$(cat "$command.error" 2>/dev/null); then echo "$error" >&2; exit 1; fi
for argument; do
  case $argument in
    --clusters=*) cluster=${argument#*=} ;;
    --name=*|--job-name=*) name=${argument#*=} ;;
    --all) all=yes ;;
    [0-9]*) id=$argument ;;
  esac
done
case $command in
  sbatch)
    script=$(cat) id=$(grep -c sbatch calls)
    other=$(sed -n 's/^#SBATCH --clusters=//p' <<< "$script")
    mkdir -p "${other:-local}"
    grep -q -e --doomed <<< "$script" || echo "$script" > "${other:-local}/$id.$name"
    echo "$id${other:+;$other}" ;;
  squeue)
    for job in "$cluster"/*."$name"; do
      if [ -e "$job" ] && { [ "$all" ] || ! grep -q -e --partition=hidden "$job"; }; then
        echo "$(basename "$job" ".$name") PENDING Priority"
      fi
    done ;;
  scancel) rm -f "$cluster"/${id:-*}.${name:-*} ;;
esac
"""

# With the two options of CommunicationParameters, the daemons listen only on the address of this machine's name.
SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
KillWait=1
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost CPUs=1 RealMemory=8000
PartitionName=main Nodes=localhost Default=YES
PartitionName=hidden Nodes=localhost Hidden=YES State=DOWN
"""


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.05)
    return found


def put_on_path(folder, scripts, monkeypatch):
    for name, script in scripts.items():
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


class StandIn:
    """Its jobs stay queued for ever."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        folder.mkdir()
        put_on_path(folder, dict.fromkeys(["sbatch", "squeue", "scancel"], STAND_IN), monkeypatch)

    def jobs(self):
        """Each as cluster/number."""
        return sorted(f"{job.parent.name}/{job.stem}" for job in self.folder.glob("*/*"))

    def calls(self, command):
        return (self.folder / "calls").read_text().split().count(command)

    def fail(self, command, message):
        (self.folder / f"{command}.error").write_text(message)

    def mend(self, command):
        (self.folder / f"{command}.error").unlink()


@contextmanager
def real_slurm(monkeypatch):
    """Start SLURM's daemons with their own keys, state and ports, or skip the test."""
    programs = ["munged", "mungekey", "slurmctld", "slurmd", "sbatch", "setpriv"]
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"SLURM is not installed: there is no {missing[0]}")
    if os.getuid():
        pytest.skip("starting SLURM needs root")
    if not host_name_is_loopback():
        pytest.skip("SLURM would listen beyond loopback, on the address of this machine's name")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        folder.chmod(0o755)  # Other users must reach munge's socket, and pytest's own folders are private.
        (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder, ports=free_ports(2)))
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        # No partition is hidden from root, so an ordinary user reads the queue.
        squeue = f'#!/bin/sh\nexec setpriv --reuid=65534 --regid=65534 --clear-groups {shutil.which("squeue")} "$@"\n'
        put_on_path(folder, {"squeue": squeue}, monkeypatch)
        log = stack.enter_context((folder / "log").open("w"))

        def start(*command):
            daemon = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True))
            stack.callback(daemon.send_signal, signal.SIGKILL)

        subprocess.run(["mungekey", "--create", f"--keyfile={folder}/munge.key"], check=True)
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        try:
            start("munged", "--foreground", *(f"--{option}={folder}/munge.{end}" for option, end in files.items()))
            wait_for((folder / "munge.socket").exists, seconds=10)
            start("slurmctld", "-D")
            start("slurmd", "-D", "-N", "localhost")
            wait_for(lambda: output_of("sinfo", "--noheader", "--partition=main", "--format=%T") == "idle", seconds=15)
        except TimeoutError:
            pytest.skip(f"SLURM cannot start here: {(folder / 'log').read_text()[-500:]}")
        try:
            yield
        finally:  # Jobs would outlive the daemons.
            output_of("scancel", "--user=root")
            with suppress(TimeoutError):
                unfinished = ["--all", "--noheader", "--states=PENDING,RUNNING,COMPLETING"]
                wait_for(lambda: not output_of("squeue", *unfinished), seconds=30)


def host_name_is_loopback():
    try:
        return ipaddress.ip_address(socket.gethostbyname(socket.gethostname())).is_loopback
    except OSError:
        return False


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
