"""`from tests.kafka.fixtures import broker, site` gives a test module real Apache Kafka."""

import atexit
import os
import tempfile
from functools import cache
from pathlib import Path

import pytest
import trustme
from cryptography.hazmat.primitives import serialization as pem

from scripts.broker import free_port, missing_tool
from tests.kafka.site import Site, eager_broker

USER, PASSWORD = "worker", "correct-horse-battery"


@cache
def _start():
    """One broker for the whole run, whichever folders ask for it. It has a listener for each protocol."""
    folder = tempfile.TemporaryDirectory(prefix="streamproc-kafka-")
    atexit.register(folder.cleanup)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := f"{folder.name}/ca.pem")
    server, client = f"{folder.name}/server.pem", f"{folder.name}/client.pem"
    for path, name in ((server, "127.0.0.1"), (client, "worker.example")):
        _write_pem(authority.issue_cert(name), path)
    modules = "org.apache.kafka.common.security"
    config = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": server,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": ca,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
    }
    for listener in ("sasl_ssl", "sasl_plaintext"):
        plain = f'{modules}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        config[f"listener.name.{listener}.plain.sasl.jaas.config"] = plain
        for bits in (256, 512):
            scram = f"{modules}.scram.ScramLoginModule required;"
            config[f"listener.name.{listener}.scram-sha-{bits}.sasl.jaas.config"] = scram
    ports = {protocol: free_port() for protocol in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")}
    logins = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]
    started = eager_broker(folder.name, config, listeners=ports, format_options=logins)
    atexit.register(started.stop)
    started.start()
    started.addresses = {protocol: f"127.0.0.1:{port}" for protocol, port in ports.items()}
    started.ca, started.client_cert = ca, client
    return started


def _write_pem(issued, path):
    """Kafka reads keys only as PKCS #8."""
    key = pem.load_pem_private_key(issued.private_key_pem.bytes(), None)
    with Path(path).open("wb") as file:
        file.write(key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()))
        file.write(issued.cert_chain_pems[0].bytes())


@pytest.fixture(scope="session")
def broker():
    if missing := missing_tool():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(missing)
    return _start()


@pytest.fixture
def site(broker, tmp_path):
    """A service with no worker yet. Change `site.settings` before starting any."""
    with Site(broker, tmp_path) as made:
        yield made
