"""Settings of Kafka mode: the cluster, how to log in to it, and the topics."""

import re
from dataclasses import dataclass

from streamproc.settings.declare import optional, secret, setting, variable
from streamproc.settings.values import SECOND, choice, duration, names, whole

_DEFAULT_PORT = 9092
# Kafka allows 249 characters, and the group's name is the stem of others.
_NAME = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9._-]{0,199}")
_ADDRESS = re.compile(r"(?:kafka://)?([\w.-]+|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?/?")


def _brokers(text: str) -> str:
    found = []
    for address in names(text) or ("",):
        match = _ADDRESS.fullmatch(address)
        if not match or not 0 < (port := int(match[2] or _DEFAULT_PORT)) < 2**16:
            raise ValueError("expected HOST:PORT, or several with commas between")
        found.append(f"{match[1]}:{port}")
    return ",".join(found)


def _name(text: str) -> str:
    if not _NAME.fullmatch(text):
        raise ValueError("expected up to 200 letters, digits, '.', '_' and '-'")
    return text


@dataclass(frozen=True, kw_only=True)
class KafkaClient:
    """Reaching Kafka"""

    broker: str | None = optional(_brokers, "HOST:PORT", "Kafka brokers to start from, with commas between.")
    events_topic: str = setting("location-events", _name, "TOPIC", "Topic of the location events.")
    partitions: int | None = optional(
        whole(1, 4096),
        "N",
        "Partitions of the topics that are created, and so the most workers that share the load; "
        "8 if not given.",
    )
    replication_factor: int | None = optional(
        whole(1, 32), "N", "Copies of the topics that are created; 3 if not given, or as many as brokers."
    )
    broker_timeout: int = setting(
        "60s",
        duration,
        "DURATION",
        "Give up when Kafka has not answered, or work has stalled, for this long.",
    )
    security_protocol: str | None = optional(
        choice("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
        "NAME",
        "PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL. If not given: SASL_SSL with a --sasl-user, "
        "SSL with a certificate, or else PLAINTEXT.",
    )
    broker_ca: str | None = optional(
        str, "FILE", "PEM certificates to trust for Kafka's TLS; the system's if not given."
    )
    broker_cert: str | None = optional(str, "FILE", "PEM certificate to show to Kafka, for mutual TLS.")
    broker_key: str | None = optional(str, "FILE", "PEM key of --broker-cert, unless that file holds it too.")
    sasl_mechanism: str = setting(
        "SCRAM-SHA-512",
        choice("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"),
        "NAME",
        "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.",
    )
    sasl_user: str | None = optional(str, "NAME", "Name to log in to Kafka with.")
    sasl_password: str | None = secret("Password of --sasl-user.")

    @property
    def protocol(self) -> str:
        """The security protocol in force."""
        implied = (
            "SASL_SSL" if self.sasl_user else "SSL" if self.broker_ca or self.broker_cert else "PLAINTEXT"
        )
        return self.security_protocol or implied


@dataclass(frozen=True, kw_only=True)
class Kafka(KafkaClient):
    """Kafka"""

    group: str = setting(
        "streamproc", _name, "NAME", "Workers of one group share the load. It also names their own topics."
    )
    estimates_topic: str = setting("predictability", _name, "TOPIC", "Compacted topic of the estimates.")
    rejects_topic: str | None = optional(
        _name, "TOPIC", "Topic of the rejected records; the events topic's name and '-rejected' if not given."
    )
    rejects_retention: int | None = optional(
        duration, "DURATION", "How long rejected records are kept; half of --erase-within if not given."
    )
    standbys: int = setting("1", whole(0, 8), "N", "Other workers that keep a warm copy of each partition.")
    session_timeout: int = setting(
        "10s", duration, "DURATION", "A worker that is silent for this long loses its partitions."
    )

    def check(self) -> None:
        """Raise ValueError if the settings contradict one another."""
        if self.protocol.startswith("SASL") and not (self.sasl_user and self.sasl_password):
            raise ValueError(f"{self.protocol} needs --sasl-user and {variable('sasl_password')}")
        if self.sasl_user and not self.protocol.startswith("SASL"):
            raise ValueError(f"--sasl-user would go unused with --security-protocol {self.protocol}")
        if (self.broker_ca or self.broker_cert) and not self.protocol.endswith("SSL"):
            raise ValueError(f"certificates would go unused with --security-protocol {self.protocol}")
        if self.broker_key and not self.broker_cert:
            raise ValueError("--broker-key needs its certificate: give --broker-cert too")
        if self.session_timeout < SECOND:
            raise ValueError("--session-timeout must be at least 1s")
        if self.broker_timeout < 3 * self.session_timeout:
            raise ValueError("--broker-timeout must be at least three times --session-timeout")
