"""A reader of the server-sent stream."""

import http.client
import json
import socket
from contextlib import contextmanager


@contextmanager
def opened(service, query="", token=None):
    """Gives an iterator of (event, data), which reads from the socket only when asked."""
    connection = http.client.HTTPConnection("127.0.0.1", service.port, timeout=60)
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    connection.request("GET", f"/v1/estimates/stream?{query}", headers=headers)
    connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 18)
    response = connection.getresponse()
    assert (response.status, response.headers["Content-Type"]) == (200, "text/event-stream")
    try:
        yield _events(response)
    finally:
        response.close()
        connection.close()


def _events(response):
    for line in response:
        if line.startswith(b"event: "):
            yield line[7:-1].decode(), json.loads(next(response).removeprefix(b"data: "))
