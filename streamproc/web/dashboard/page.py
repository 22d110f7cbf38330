"""The page's own files. They hold no data, so they need no token."""

from pathlib import Path

from aiohttp import web

from streamproc.web.routes import Call, RefusalError, Route

_ASSETS = Path(__file__).with_name("assets")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {path.relative_to(_ASSETS).as_posix(): path for path in _ASSETS.rglob("*") if path.suffix in _TYPES}
_HEADERS = {
    # With no trusted type allowed, the browser refuses to parse any string as markup.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


async def get_file(call: Call) -> web.FileResponse:
    """The dashboard, or one of its files."""
    path = _FILES.get(call.request.match_info.get("name", "index.html"))
    if not path:
        raise RefusalError(404, "no such file")
    return web.FileResponse(
        path, headers=_HEADERS | {"Content-Type": f"{_TYPES[path.suffix]}; charset=utf-8"}
    )


ROUTES = [Route("GET", path, get_file, None, documented=False) for path in ("/", "/assets/{name:.+}")]
