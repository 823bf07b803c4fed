"""Serving a site to this machine alone."""

import errno
import functools
import hashlib
import sys
from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from typing import Any

from keras_mltsf.errors import InputError
from keras_mltsf.web.site import INDEX

# The system's own table is not used: on Windows it may call JavaScript plain text.
_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
    ".png": "image/png",
    ".txt": "text/plain; charset=utf-8",
}


class SiteServer(ThreadingHTTPServer):
    """Serves files from memory on loopback. Port 0 takes any that is free."""

    further_headers: Mapping[str, str] = {
        # These let the page use threads.
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Embedder-Policy": "require-corp",
    }
    request_queue_size = 128
    allow_reuse_address = sys.platform != "win32"  # where it would share a port that is in use

    def __init__(self, files: Mapping[str, bytes], port: int) -> None:
        self.files = files
        self.tag = functools.cache(lambda content: f'"{hashlib.sha256(content).hexdigest()[:16]}"')
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            cause = "is in use" if error.errno == errno.EADDRINUSE else f"is closed ({error})"
            raise InputError(f"port {port} {cause}; name another with --port") from None

    @property
    def url(self) -> str:
        return f"http://localhost:{self.server_port}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a tab that was closed
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: SiteServer

    def do_GET(self) -> None:
        # Another site could point its own name at this address, and so read the build.
        if self.headers.get("Host", "").split(":")[0] not in ("localhost", "127.0.0.1"):
            return self.send_error(HTTPStatus.FORBIDDEN, "Open this page as localhost")
        name = self.path.partition("?")[0][1:]
        if not name or name.endswith("/"):
            name += INDEX
        content = self.server.files.get(name)
        if content is None:
            return self.send_error(HTTPStatus.NOT_FOUND)
        tag = self.server.tag(content)
        known = self.headers.get("If-None-Match") == tag
        self.send_response(HTTPStatus.NOT_MODIFIED if known else HTTPStatus.OK)
        suffix = PurePosixPath(name).suffix
        self.send_header("Content-Type", _TYPES.get(suffix, "application/octet-stream"))
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Cache-Control", "no-cache")
        self.send_header("ETag", tag)
        for header, value in self.server.further_headers.items():
            self.send_header(header, value)
        self.end_headers()
        if self.command == "GET" and not known:
            self.wfile.write(content)
        return None

    do_HEAD = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """Requests are of no interest."""
