import asyncio
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.partitioner import murmur2

import streamproc
from scripts.broker import free_port
from streamproc.analysis import replay
from streamproc.analysis.generate import Population
from streamproc.errors import StreamprocError
from streamproc.settings.values import DAY, MINUTE
from tests.commands.running import refusal, run
from tests.commands.test_backtest import hourly
from tests.kafka.fixtures import broker  # noqa: F401
from tests.serving import Service

TOKEN = "a-token-for-writing"
SETTINGS = {"grid": "1km", "context": "weather", "window": "all"}
PEOPLE = Population(users=6, duration=5 * DAY, every=20 * MINUTE, weather=True, coordinates=True).frame()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    limits = {"max_body": "20KB", "max_id_length": 12}
    with Service(
        tmp_path_factory.mktemp("replay"), read_token=TOKEN[::-1], write_token=TOKEN, **limits, **SETTINGS
    ) as up:
        yield up


@pytest.fixture
def source(tmp_path):
    hourly("ABAB").write_csv(path := tmp_path / "events.csv")
    return path


@contextmanager
def answering(*replies):
    """A server that gives each (status, headers), and then takes all. Yields its URL and the bodies."""
    waiting, bodies = list(replies), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            status, headers = waiting.pop(0) if waiting else (200, {})
            if status is None:
                return
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b'{"accepted": 4, "rejected": []}' if status == 200 else b"<html>")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", bodies
        finally:
            server.shutdown()


def test_the_service_ends_with_the_estimates_of_analyze(service, tmp_path):
    """The file is larger than --max-body, and the grid is the service's alone."""
    PEOPLE.write_csv(path := tmp_path / "events.csv")
    printed = run(
        "replay", path, "--to", service.url, "--context", "weather", env={"STREAMPROC_WRITE_TOKEN": TOKEN}
    ).stdout
    assert f"Sent {len(PEOPLE):,} events" in printed
    names = ("n", "distinct", "entropy", "entropy_ml_weather", "confidence")
    for row in streamproc.analyze(path, **SETTINGS).to_dicts():
        live = service.estimate(row["user"], token=TOKEN[::-1])[row["task"]]
        assert [live[name] for name in names] == [row[name] for name in names]


def test_what_the_service_rejects_is_counted_by_reason(service, tmp_path):
    (token := tmp_path / "token").write_text(f"{TOKEN}\n")
    hourly("AB", "a-very-long-user-id").write_csv(bad := tmp_path / "bad.csv")
    hourly("ABC", "short").write_csv(good := tmp_path / "good.csv")
    flags = ("--to", service.url, "--write-token-file", token)
    assert "2 bad_id" in run("replay", bad, good, *flags).stdout
    assert "accepted none" in refusal("replay", bad, *flags)


@pytest.mark.parametrize("token", ["", TOKEN[::-1], TOKEN.upper()])
def test_a_missing_or_wrong_token_is_named_and_not_shown(service, source, token):
    printed = refusal("replay", source, "--to", service.url, env={"STREAMPROC_WRITE_TOKEN": token})
    assert "STREAMPROC_WRITE_TOKEN" in printed
    assert not token or token not in printed


def test_a_busy_or_failing_service_is_waited_for(source):
    with answering((503, {}), (None, {}), (429, {"Retry-After": "1"})) as (url, bodies):
        started = time.monotonic()
        result = run("replay", source, "--to", url)
    assert time.monotonic() - started >= 1.3
    assert bodies == bodies[:1] * 4
    assert "Sent 4 events" in result.stdout
    assert result.stderr.count("Waiting for") == 1


def test_patience_ends(source):
    with answering(*[(503, {})] * 100) as (url, _):
        assert "longer --retry-for" in refusal("replay", source, "--to", url, "--retry-for", "300ms")


@pytest.mark.parametrize("status", [307, 404])
def test_another_kind_of_server_is_neither_followed_nor_believed(source, status):
    with answering((status, {"Location": "/elsewhere"})) as (url, bodies):
        assert "check --to" in refusal("replay", source, "--to", url)
    assert len(bodies) == 1


def test_nothing_listening_is_one_clear_message(source):
    port = free_port()
    assert "serve` running" in refusal(
        "replay", source, "--to", f"http://127.0.0.1:{port}", "--retry-for", "1ms"
    )
    assert "nothing listens" in refusal("replay", source, "--to", f"kafka://127.0.0.1:{port}")


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--to", "127.0.0.1:1", "expected http://"),
        ("--to", "kafka://", "expected http://"),
        ("--to", "http://me:hunter2@127.0.0.1:1", "holds a password"),
        ("--to", "kafka://me:hunter2@127.0.0.1:1", "holds a password"),
        ("--speed", "0x", "such as 1x"),
    ],
)
def test_a_wrong_flag_is_refused(source, flag, value, cause):
    with answering() as (url, bodies):
        printed = refusal("replay", source, "--to", url, flag, value)
    assert cause in printed
    assert "hunter2" not in printed
    assert not bodies


async def test_with_a_speed_events_go_in_time_order_and_none_early():
    arrivals = []

    async def send(_users, events):
        arrivals.extend((json.loads(event)["cell"], time.monotonic() - started) for event in events)
        return []

    started, events = time.monotonic(), hourly("0123")
    await replay.replay([events[2:], events[:2].reverse()], send, 36_000, replay.Delivery())
    assert [cell for cell, _ in arrivals] == list("0123")
    assert all(elapsed >= int(cell) / 10 for cell, elapsed in arrivals)


async def test_a_slow_receiver_stops_the_reading_and_a_failure_says_how_far_it_got():
    read, delivery = [], replay.Delivery()

    def frames():
        for number in range(1000):
            read.append(number)
            yield hourly(f"{number}")

    async def send(_users, events):
        if json.loads(events[0])["cell"] == "0":
            return []
        await asyncio.sleep(0.3)
        raise StreamprocError("gone")

    with pytest.raises(StreamprocError, match="gone"):
        await replay.replay(frames(), send, None, delivery)
    assert len(read) <= 6
    assert delivery.accepted == 1


@pytest.mark.kafka
def test_events_reach_kafka_keyed_by_user(broker, tmp_path):  # noqa: F811
    PEOPLE.write_parquet(path := tmp_path / "events.parquet")
    run(
        "replay",
        path,
        "--to",
        f"kafka://{broker.address}",
        "--events-topic",
        "replayed",
        "--partitions",
        3,
        "--context",
        "weather",
    )

    async def consume():
        options = {"bootstrap_servers": broker.address, "auto_offset_reset": "earliest"}
        async with asyncio.timeout(60), AIOKafkaConsumer("replayed", **options) as consumer:
            return [await consumer.getone() for _ in range(len(PEOPLE))]

    records = asyncio.run(consume())
    for record in records:
        assert record.key.decode() == json.loads(record.value)["user"]
        assert record.partition == (murmur2(record.key) & 0x7FFFFFFF) % 3
    (copy := tmp_path / "copy.jsonl").write_bytes(b"\n".join(record.value for record in records))
    assert (
        streamproc.analyze(copy, **SETTINGS)
        .sort("user", "task")
        .equals(streamproc.analyze(PEOPLE, **SETTINGS).sort("user", "task"))
    )
