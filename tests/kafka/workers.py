"""Workers for tests: `streamproc serve` in forked processes."""

import json
import multiprocessing
import os
import signal
import sys
import threading

from tests.serving import Service, eventually

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.kafka.preloaded"])
# Starting one process polls all the others, and two polls of one lose its status.
_POLLING = threading.Lock()


def _serve(environment, log, prepare):
    for name in [name for name in os.environ if name.startswith("STREAMPROC_")]:
        del os.environ[name]
    os.environ.update(environment)
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    if prepare:
        prepare()
    from streamproc.cli import main

    sys.argv = ["streamproc", "serve"]
    main()


class _Forked:
    """What `Service` uses of a Popen."""

    def __init__(self, *arguments):
        self._process = _FORKS.Process(target=_serve, args=arguments, daemon=True)
        with _POLLING:
            self._process.start()
        self.pid = self._process.pid

    def poll(self):
        with _POLLING:
            return self._process.exitcode

    def wait(self, seconds=60):
        eventually(lambda: self.poll() is not None, seconds, "the worker to end")
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class Worker(Service):
    """`prepare` is called in the new process before it serves. It must pickle."""

    prepare = None

    def launch(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "service.log").write_text("")
        given = {f"STREAMPROC_{name.upper()}": str(value) for name, value in self.settings.items()}
        self.process = _Forked(given, self.folder / "service.log", self.prepare)
        return self

    @property
    def is_alive(self):
        return self.process.poll() is None

    def assignment(self):
        """The partitions that its log last said it owns, and stands by for."""
        entries = [
            json.loads(line) for line in self.log.splitlines() if '"owned"' in line and line[-1] == "}"
        ]
        return (entries[-1]["owned"], entries[-1]["standbys"]) if entries else ([], [])

    @property
    def owned(self):
        return self.assignment()[0]
