"""What cannot work is refused with one message that names the way out."""

import signal
import socket

import pytest

from scripts import broker as script
from streamproc.errors import StreamprocError
from streamproc.settings import Settings
from tests.kafka.crowd import Crowd
from tests.serving import Service

pytestmark = pytest.mark.kafka


def message_of(worker):
    said = worker.refusal()
    assert "Traceback" not in said and '"error"' not in said, said
    (message,) = [line for line in said.splitlines() if not line.startswith("{")]
    return message


def test_a_broker_that_is_not_there(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert f"cannot reach Kafka at {address}: nothing listens" in message_of(
            Service(tmp_path, broker=address)
        )


def test_a_broker_that_says_nothing(site):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        worker = site.worker(
            broker=f"127.0.0.1:{mute.getsockname()[1]}", session_timeout="1s", broker_timeout="3s"
        )
        assert "it does not answer" in message_of(worker)


def test_a_broker_that_goes_away_ends_the_worker(broker, site):
    (worker,) = site.start(broker_timeout="9s")
    broker.send_signal(signal.SIGSTOP)
    try:
        status = worker.process.wait(60)
    finally:
        broker.send_signal(signal.SIGCONT)
    assert status > 0
    assert "--broker-timeout" in worker.log.splitlines()[-1] and "Traceback" not in worker.log


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"slot": "30m"}, ["--slot 1h", "--slot 30m", "another --group"]),
        ({"grid": "500m"}, ["--grid 200m", "--grid 500m", "another --group"]),
        ({"partitions": 6}, ["has 4 partitions", "leave out --partitions"]),
        ({"erasure_key": "a-key-that-the-others-lack"}, ["another key", "STREAMPROC_ERASURE_KEY"]),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_worker_with_other_settings_is_refused_before_it_joins(site, changed, words):
    (running,) = site.start(session_timeout="15s")
    message = message_of(site.worker(**changed))
    assert all(each in message for each in words), message
    assert running.metrics()["streamproc_rebalances_total"] == 1


def test_topics_are_created_with_what_the_guarantees_need(site):
    site.start(partitions=None)
    config = site.client.config
    assert config(site.estimates)["cleanup.policy"] == "compact"
    assert (config(site.rejects)["cleanup.policy"], config(site.rejects)["retention.ms"]) == (
        "delete",
        "1800000",
    )
    assert config(site.packs)["retention.ms"] == config(site.changelog)["retention.ms"] == "-1"
    assert {
        len(site.topics()[name]) for name in (site.events, site.packs, site.changelog, site.estimates)
    } == {8}


def test_an_empty_topic_that_exists_is_put_right(site):
    site.client.create(site.estimates, partitions=3, config={"compression.type": "zstd"})
    (worker,) = site.start(partitions=None)
    config = site.client.config(site.estimates)
    assert (config["cleanup.policy"], config["compression.type"]) == ("compact", "zstd")
    assert worker.owned == [0, 1, 2]


def test_a_topic_with_records_and_the_wrong_policy_is_left_alone(site):
    site.client.create(site.estimates, partitions=4)
    site.client.produce(site.estimates, [b"somebody else's"])
    message = message_of(site.worker())
    assert "needs cleanup.policy=compact" in message and "kafka-configs.sh --alter" in message
    assert site.client.config(site.estimates)["cleanup.policy"] == "delete"
    assert list(site.topics()) == [site.estimates]


def test_damaged_state_is_refused_by_name(site):
    (worker,) = site.start()
    worker.send(Crowd().hours(3))
    worker.stop()
    segment = next(each for each in site.client.read(site.changelog) if each.partition == 1).value
    (end,) = site.client.ends([site.topics()[site.changelog][1]]).values()
    site.client.produce(site.changelog, [segment[:-1] + bytes([segment[-1] ^ 1])], partition=1)
    assert f"{site.changelog} partition 1 offset {end} is damaged" in message_of(worker)


def test_a_session_timeout_that_the_broker_forbids(site):
    assert "--session-timeout" in message_of(site.worker(session_timeout="2h", broker_timeout="6h"))


@pytest.mark.parametrize(
    "settings",
    [
        {"broker": "http://localhost:9092"},
        {"broker": "localhost:99999"},
        {"group": "has space"},
        {"sasl_user": "someone"},
        {"broker_ca": "ca.pem", "security_protocol": "PLAINTEXT"},
        {"session_timeout": "30s"},
    ],
)
def test_wrong_settings(settings):
    with pytest.raises(
        StreamprocError, match=next(iter(settings)).replace("_", "-").replace("broker-ca", "certif")
    ):
        Settings.of(**settings)


def test_the_broker_script_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(script.BrokerError, match="install Java 25 or later and Maven"):
        script.Broker(tmp_path).start()
