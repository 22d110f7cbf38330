import json
import logging
import socket

from streamproc.service.logs import Formatter
from tests.service.hosting import hourly
from tests.serving import Service, eventually

USER, PLACE, TOKEN = "imsi-001019999", "private-clinic", "token-0123456789abcdef"
SECRETS = {f"{right}_token": TOKEN for right in ("read", "write", "erase")} | {
    "erasure_key": "key-0123456789abcdef"
}


def test_no_id_place_or_secret_reaches_the_logs_or_the_metrics(tmp_path):
    with Service(tmp_path, log_level="debug", publish_every="20ms", erase_within="1s", **SECRETS) as service:
        events = hourly(USER, [PLACE, "48.8584"] * 20)
        service.send([*events, events[0] | {"time": PLACE}, {"user": USER, "lat": 48.8584}], token=TOKEN)
        for method, path, body in [
            ("GET", f"/v1/users/{USER}", None),
            ("GET", f"/v1/users/{USER}/gate?task={PLACE}", None),
            ("GET", f"/v1/users/{USER}/gate", None),
            ("GET", f"/{USER}/{PLACE}", None),
            ("PUT", f"/v1/users/{USER}", None),
            ("POST", "/v1/gate", {"users": [USER], PLACE: 1}),
            ("POST", "/v1/feeds/amf", {"reportList": [{"type": "LOCATION_REPORT", "supi": USER}]}),
            ("DELETE", f"/v1/users/{USER}", None),
        ]:
            for token in (USER, TOKEN):
                service.request(method, path, body, token)
        for garbled in (f"{USER} / HTTP/1.1", f"GET /{USER} {PLACE}", f"GET / HTTP/1.1\r\nBearer {TOKEN}"):
            with socket.create_connection(("127.0.0.1", service.port)) as connection:
                connection.sendall(f"{garbled}\r\n\r\n".encode())
                assert b" 400 " in connection.recv(100)
        eventually(lambda: service.metrics(token=TOKEN)["streamproc_merge_seconds_count"])
        metrics = service.metrics(token=TOKEN)
        printed = service.get("/metrics", token=TOKEN).body.decode()
        assert service.stop() == 0

    messages = [json.loads(line)["message"] for line in service.log.splitlines()]
    assert any(message.startswith("DELETE /v1/users/{user} 204") for message in messages)
    assert (metrics["streamproc_events_total"], metrics["streamproc_erasures_total"]) == (40, 1)
    for private in (USER, PLACE, "48.8584", *SECRETS.values()):
        assert private not in service.log + printed


def test_an_exception_is_logged_by_its_type_and_place_alone():
    try:
        {}[USER]
    except KeyError as error:
        record = logging.LogRecord(
            "faust.agent", logging.ERROR, "", 0, "crashed on %r", (PLACE,), (None, error, None)
        )
    for as_text in (True, False):
        line = Formatter(as_text).format(record)
        assert all(word in line for word in ("crashed on", "KeyError", "test_privacy.py"))
        assert USER not in line
        assert PLACE not in line
