"""`streamproc serve` in a process of its own, for tests and benchmarks."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: http.client.HTTPMessage

    def json(self):
        return json.loads(self.body)


def eventually(condition, seconds=30, what="the condition"):
    """Poll until `condition()` is true, and give its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.02)
    return value


class Client:
    """Requests to the service at `self.port`."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def is_ready(self):
        try:
            return self.get("/readyz").status == 200
        except OSError:
            return False

    def request(self, method, path, body=None, token=None, headers=None):
        """`body` is bytes, or a value to send as JSON."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.read(), response.headers)
        finally:
            connection.close()

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body, **options):
        return self.request("POST", path, body, **options)

    def send(self, events, **options):
        """POST events, and give the receipt."""
        reply = self.post("/v1/events", events, **options)
        assert reply.status == 200, reply.body
        return reply.json()

    def estimate(self, user, **options):
        """A user's estimate, or None if the user is unknown."""
        reply = self.get(user_path(user), **options)
        assert reply.status in (200, 404), reply.body
        return reply.json() if reply.status == 200 else None

    def metrics(self, **options):
        """Each sample's value, by its name and labels as they are printed."""
        lines = self.get("/metrics", **options).body.decode().splitlines()
        return {
            name: float(value)
            for name, _, value in (line.rpartition(" ") for line in lines)
            if name[0] != "#"
        }


class Service(Client):
    """`with Service(tmp_path, slot="30m") as service:` is ready inside the block, and gone after it.

    Keywords are settings, passed as environment variables so that secrets can be among them. State and the
    log are kept in `folder`; `start()` after `stop()` or `kill()` uses the same state and port.
    """

    def __init__(self, folder, *arguments, env=None, prefix=(), **settings):
        self.folder = Path(folder)
        self.state = self.folder / "state"
        self.arguments = list(arguments)
        self.env = env or {}
        self.prefix = list(prefix)
        self.settings = {"state_dir": self.state, "port": 0, "log_format": "json", **settings}
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()

    @property
    def port(self):
        return self.settings["port"]

    @property
    def log(self):
        """All that the latest process has printed."""
        return (self.folder / "service.log").read_text()

    def launch(self):
        """Start the process, and wait for nothing."""
        self.folder.mkdir(parents=True, exist_ok=True)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("STREAMPROC_")}
        given = {f"STREAMPROC_{name.upper()}": str(value) for name, value in self.settings.items()}
        with (self.folder / "service.log").open("w") as log:
            self.process = subprocess.Popen(
                [*self.prefix, sys.executable, "-m", "streamproc", "serve", *self.arguments],
                env=inherited | given | self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def start(self, ready=True):
        """Start the process, and wait until it is ready or, with `ready=False`, until it listens."""
        self.launch()
        listening = self._await(lambda: re.search(r"listening at http://\S+:(\d+)", self.log))
        self.settings["port"] = int(listening[1])
        return self.wait_ready() if ready else self

    def wait_ready(self):
        self._await(self.is_ready)
        return self

    def refusal(self):
        """Start a process that must fail, and give what it printed."""
        try:
            assert self.launch().process.wait(300) != 0, self.log
        finally:
            self.kill()
        return self.log

    def stop(self):
        """Send SIGTERM, and give the exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def _await(self, condition):
        def check():
            assert self.process.poll() is None, f"the service ended:\n{self.log}"
            return condition()

        # The first start compiles the kernels.
        return eventually(check, 300, "the service")


def user_path(user):
    return f"/v1/users/{quote(user, safe='')}"
