"""A stand-in for a schema registry, on loopback, with the routes and error codes of Confluent's."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Registry(ThreadingHTTPServer):
    """`with Registry({7: schema}) as registry`. While `status` is set, that is its answer to everything."""

    def __init__(self, schemas):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.entries = {f"/schemas/ids/{id}": {"schema": json.dumps(each)} for id, each in schemas.items()}
        self.status = None
        self.authorization = None
        self.asked = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, path = self.server, self.path.partition("?")[0]
        registry.asked.append(path)
        status = registry.status or (401 if self.headers["Authorization"] != registry.authorization else None)
        if status:
            reply = {"error_code": status, "message": "not now"}
        elif path in registry.entries:
            status, reply = 200, registry.entries[path]
        else:
            status, reply = 404, {"error_code": 40403, "message": "Schema not found"}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass
