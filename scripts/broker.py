"""A throwaway Apache Kafka on loopback: `python -m scripts.broker --port 9092`. Tests use `Broker`."""

import argparse
import fcntl
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from base64 import urlsafe_b64encode
from pathlib import Path

VERSION = "4.4.0"
JARS = Path(__file__).resolve().parents[1] / ".cache" / f"kafka-{VERSION}"
JAVA_VERSION = 25
INSTALL = f"install Java {JAVA_VERSION} or later and Maven 3.10 or later"
POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>streamproc</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""
# A small heap and the quick compiler alone: the broker shares its machine with what it serves.
JAVA = ["java", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
JAVA += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", f"{JARS}/*"]


class BrokerError(Exception):
    """The broker cannot run, and why."""


def missing_tool() -> str | None:
    """What to install before a broker can run, if anything."""
    if not shutil.which("java"):
        return f"Apache Kafka needs Java, which is not on the PATH; {INSTALL}"
    said = subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
    if not (version := re.search(r'version "(\d+)', said)) or int(version[1]) < JAVA_VERSION:
        return f"Apache Kafka needs a newer Java than the one on the PATH; {INSTALL}"
    if not JARS.exists() and not shutil.which("mvn"):
        return f"Apache Kafka is fetched with Maven, which is not on the PATH; {INSTALL}"
    return None


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _run(purpose: str, *command: str) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise BrokerError(f"could not {purpose}:\n{done.stdout[-2000:]}")


def _fetch_jars() -> None:
    JARS.parent.mkdir(exist_ok=True)
    with (JARS.parent / "kafka.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if JARS.exists():
            return
        print(f"Fetching Apache Kafka {VERSION} with Maven, once.", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=JARS.parent) as folder:
            pom = Path(folder, "pom.xml")
            pom.write_text(POM)
            _run("fetch Apache Kafka", "mvn", "-q", "-B", "-f", str(pom), "dependency:copy-dependencies")
            Path(folder, "target", "dependency").rename(JARS)


class Broker:
    """One KRaft node, with its data in `folder`. It may be stopped and started again.

    `listeners` maps further security protocols to ports; `config` adds to the server's properties.
    """

    def __init__(self, folder, port=None, *, config=None, listeners=None, format_options=()):
        self.folder = Path(folder)
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._format_options = format_options
        self._process = None
        ports = {"PLAINTEXT": self.port, **(listeners or {})}
        public = ",".join(f"{protocol}://127.0.0.1:{number}" for protocol, number in ports.items())
        controller = f"127.0.0.1:{free_port()}"
        self._config = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{public},CONTROLLER://{controller}",
            "advertised.listeners": public,
            "listener.security.protocol.map": ",".join(f"{each}:{each}" for each in ports)
            + ",CONTROLLER:PLAINTEXT",
            "log.dirs": self.folder / "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.dedupe.buffer.size": 32 << 20,
            "log.index.size.max.bytes": 1 << 20,
            **(config or {}),
        }

    def start(self) -> None:
        """Return once clients can connect."""
        if missing := missing_tool():
            raise BrokerError(missing)
        if self._listening():
            raise BrokerError(f"port {self.port} is in use: stop what is there, or choose another with PORT=")
        _fetch_jars()
        properties, log = self.folder / "server.properties", self.folder / "broker.log"
        if not properties.exists():
            properties.write_text("".join(f"{key}={value}\n" for key, value in self._config.items()))
            cluster = urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            formatting = ["format", f"--cluster-id={cluster}", "-c", str(properties), *self._format_options]
            _run("format the broker's folder", *JAVA, "kafka.tools.StorageTool", *formatting)
        with log.open("a") as output:
            command = [*JAVA, "kafka.Kafka", str(properties)]
            self._process = subprocess.Popen(command, stdout=output, stderr=output)
        deadline = time.monotonic() + 180
        while not self._listening():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise BrokerError(f"the broker did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)

    def wait(self) -> int:
        return self._process.wait()

    def send_signal(self, number: int) -> None:
        self._process.send_signal(number)

    def stop(self, how: int = signal.SIGKILL) -> None:
        if self._process:
            self._process.send_signal(how)
            self._process.wait()

    def _listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="streamproc-kafka-") as folder,
            Broker(folder, port) as broker,
        ):
            print(f"Apache Kafka {VERSION} is on {broker.address}. Ctrl-C stops it and deletes its data.")
            sys.stdout.flush()
            broker.wait()
            raise BrokerError(f"the broker stopped:\n{Path(folder, 'broker.log').read_text()[-2000:]}")
    except BrokerError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
