"""TLS and SASL against the real broker."""

import pytest
import trustme

from tests.kafka.crowd import Crowd
from tests.kafka.fixtures import PASSWORD, USER
from tests.kafka.test_refusals import message_of

pytestmark = pytest.mark.kafka


def login(broker, protocol, **changed):
    settings = {"broker": broker.addresses[protocol]}
    if protocol.endswith("SSL"):
        settings["broker_ca"] = broker.ca
    if protocol == "SSL":
        settings["broker_cert"] = broker.client_cert
    else:
        settings |= {"sasl_user": USER, "sasl_password": PASSWORD, "security_protocol": protocol}
    return settings | changed


@pytest.mark.parametrize(
    ("protocol", "mechanism"),
    [
        ("SSL", None),
        ("SASL_SSL", "PLAIN"),
        ("SASL_SSL", "SCRAM-SHA-512"),
        ("SASL_PLAINTEXT", "SCRAM-SHA-256"),
    ],
)
def test_the_whole_path_works(broker, site, protocol, mechanism):
    (worker,) = site.start(**login(broker, protocol, sasl_mechanism=mechanism), log_level="debug")
    crowd = Crowd()
    site.produce(crowd.hours(5))
    site.await_published(site.expected(crowd.frame()))
    assert worker.stop() == 0
    assert not any(secret in worker.log for secret in (PASSWORD, "person-", "mast-"))


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password(broker, site, mechanism):
    worker = site.worker(
        **login(broker, "SASL_SSL", sasl_password="not-the-password", sasl_mechanism=mechanism)
    )
    assert "it refused the login" in message_of(worker)
    assert "not-the-password" not in worker.log


def test_a_broker_that_another_authority_vouches_for(broker, site, tmp_path):
    trustme.CA().cert_pem.write_to_path(other := tmp_path / "other.pem")
    assert "certificate is not trusted" in message_of(
        site.worker(**login(broker, "SASL_SSL", broker_ca=other))
    )


def test_a_missing_client_certificate(broker, site):
    assert "--broker-cert" in message_of(site.worker(**login(broker, "SSL", broker_cert=None)))


@pytest.mark.parametrize("protocol", ["SSL", "SASL_PLAINTEXT"])
def test_plain_text_to_a_secured_listener(broker, site, protocol):
    assert "--security-protocol" in message_of(site.worker(broker=broker.addresses[protocol]))
