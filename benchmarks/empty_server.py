"""The floor for HTTP: an aiohttp handler that reads the body and says nothing. It prints its port."""

import socket

import uvloop
from aiohttp import web


async def empty(request):
    await request.read()
    return web.Response(body=b"{}")


if __name__ == "__main__":
    app = web.Application(client_max_size=2**30)
    app.router.add_route("*", "/{path:.*}", empty)
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    web.run_app(app, sock=listener, access_log=None, print=None, loop=uvloop.new_event_loop())
