"""How every client reaches Kafka, and what the user is told when it cannot."""

import asyncio
import logging
import ssl
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.helpers import create_ssl_context

from streamproc.errors import StreamprocError
from streamproc.settings import Settings
from streamproc.settings.declare import variable
from streamproc.settings.values import SECOND, duration_text

log = logging.getLogger(__name__)

_FIRST_ANSWER = 10
_RETRY_PAUSE = 0.25
_LOG_IN = f"check --sasl-user, --sasl-mechanism and {variable('sasl_password')}"


def client_options(settings: Settings) -> dict[str, Any]:
    """Keywords for any aiokafka client."""
    return {
        "bootstrap_servers": (settings.broker or "").split(","),
        # Half the patience, so that a request that meets a dead broker is tried again elsewhere.
        "request_timeout_ms": settings.broker_timeout // 2000,
        **_security(settings),
    }


def consumer_options(settings: Settings, group: str) -> dict[str, Any]:
    """Keywords for a consumer that is a member of `group` and commits for itself."""
    session = settings.session_timeout // 1000
    return client_options(settings) | {
        "group_id": group,
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "session_timeout_ms": session,
        "heartbeat_interval_ms": min(session // 5, 1000),
        "rebalance_timeout_ms": session,
        "max_poll_interval_ms": settings.broker_timeout // 1000,
        # Whatever else is asked of a broker waits behind a fetch that has nothing to give.
        "fetch_max_wait_ms": 200,
    }


def silence_libraries(settings: Settings) -> None:
    """Below the level of errors, the libraries log keys and values. Their errors reach us as exceptions."""
    for name in ("aiokafka", "faust", "mode"):
        logging.getLogger(name).setLevel(logging.ERROR if settings.log_level == "debug" else logging.CRITICAL)
    # aiokafka leaks a connection on which the broker hangs up, and reports that as an error of the loop's.
    logging.getLogger("asyncio").addFilter(lambda record: "Unclosed AIOKafka" not in str(record.msg))


async def check_reachable(settings: Settings) -> None:
    """Raise with the cause unless some broker lets us in. aiokafka's own start hides the cause."""
    patience = min(_FIRST_ANSWER, settings.broker_timeout / SECOND)
    causes = []
    for host, port, _ in collect_hosts(settings.broker, randomize=False):
        try:
            async with asyncio.timeout(patience):
                connection = await create_conn(host, port, **_security(settings))
        except (OSError, errors.KafkaError) as error:
            causes.append(_why_unreachable(error, settings))
        else:
            connection.close()
            return
    raise StreamprocError(f"cannot reach Kafka at {settings.broker}: {causes[0]}")


async def patiently[T](settings: Settings, purpose: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """Try through passing faults, such as a broker's restart, for as long as --broker-timeout."""
    deadline = time.monotonic() + settings.broker_timeout / SECOND
    warned = False
    while True:
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                return await attempt()
        except (TimeoutError, errors.KafkaError) as error:
            if not is_passing(error):
                raise StreamprocError(f"Kafka refused to {purpose}: {described(error)}") from None
            if time.monotonic() + _RETRY_PAUSE >= deadline:
                raise StreamprocError(
                    f"Kafka at {settings.broker} did not {purpose} within "
                    f"{duration_text(settings.broker_timeout)} (--broker-timeout): {described(error)}"
                ) from None
            if not warned:
                log.warning("waiting for Kafka to %s: %s", purpose, described(error))
                warned = True
        await asyncio.sleep(_RETRY_PAUSE)


async def commit(consumer: AIOKafkaConsumer, offsets: Mapping[TopicPartition, Any]) -> bool:
    """Whether the group took the offsets. If not, it has moved on, and the records will be read again."""
    # A commit would queue behind the request to rejoin and be refused as stale. aiokafka answers that by
    # rejoining once more, so regular commits would keep the group rebalancing for ever.
    if consumer._subscription.reassignment_in_progress:
        return False
    assigned = consumer.assignment()
    try:
        async with asyncio.timeout(_FIRST_ANSWER):
            await consumer.commit({each: offset for each, offset in offsets.items() if each in assigned})
    except errors.CommitFailedError, errors.IllegalStateError, TimeoutError:
        return False
    return all(each in assigned for each in offsets)


def is_passing(error: Exception) -> bool:
    """Whether a client's error may well not come again."""
    # aiokafka wraps the codes that it does not expect, such as those of a coordinator that is starting.
    return (
        isinstance(error, TimeoutError | errors.KafkaTimeoutError)
        or bool(getattr(error, "retriable", False))
        or (type(error) is errors.KafkaError and "Coordinator" in str(error))
    )


def described(error: BaseException) -> str:
    """A client's error, with the way out where there is a usual one."""
    text = str(error) or type(error).__name__
    if isinstance(error, errors.InvalidSessionTimeoutError):
        return f"{text}; choose a --session-timeout that the broker allows, 6s or more by its default"
    return f"{text}; see the rights listed in docs/kafka.md" if "AuthorizationFailed" in text else text


def _security(settings: Settings) -> dict[str, Any]:
    options: dict[str, Any] = {"client_id": "streamproc", "security_protocol": settings.protocol}
    if settings.protocol.endswith("SSL"):
        files = {
            "cafile": settings.broker_ca,
            "certfile": settings.broker_cert,
            "keyfile": settings.broker_key,
        }
        try:
            # With no password given, OpenSSL would wait for one at the terminal.
            options["ssl_context"] = create_ssl_context(**files, password="")
        except OSError as error:
            given = ", ".join(filter(None, files.values()))
            raise StreamprocError(
                f"cannot load {given} for Kafka's TLS: {error.strerror}; give unencrypted PEM files"
            ) from None
    if settings.protocol.startswith("SASL"):
        options["sasl_mechanism"] = settings.sasl_mechanism
        options["sasl_plain_username"] = settings.sasl_user
        options["sasl_plain_password"] = settings.sasl_password
    return options


def _why_unreachable(error: Exception, settings: Settings) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            return f"its certificate is not trusted ({error.verify_message}); check --broker-ca and the host"
        case errors.SaslAuthenticationFailed() | errors.UnsupportedSaslMechanismError():
            return f"it refused the login; {_LOG_IN}"
        case ConnectionRefusedError():
            return "nothing listens there; check the address, or start a broker with `make broker`"
        case TimeoutError():
            return f"it does not answer; check the address, and that it speaks {settings.protocol}"
        case ssl.SSLError() | ConnectionError() | errors.KafkaError():
            return (
                f"it hung up; check that it speaks {settings.protocol} (--security-protocol), "
                "and whether it wants a --broker-cert"
            )
    return f"{error}; check the address"
