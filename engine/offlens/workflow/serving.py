"""Serves one page to a browser on this machine, and answers its sliders with the model.

`GET /TOKEN/` gives the page, and `POST /TOKEN/remodel` a scenario. Nothing else is served, read, written or run.
"""

import secrets
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import msgspec

from offlens.common.errors import OfflensError
from offlens.report.page.building import as_served
from offlens.report.page.encoding import as_json
from offlens.report.page.scenario import Remodeler
from offlens_devices import DeviceError

_LOOPBACK = "127.0.0.1"
_MOST_QUESTION_BYTES = 1 << 16


@dataclass(frozen=True)
class _Question:
    fingerprint: str  # of the results that the page shows
    device: str
    changes: dict[str, float]


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, text: str) -> None:
        self.status, self.text = status, text


class PageServer(ThreadingHTTPServer):
    def __init__(self, page: bytes, remodeler: Callable[[], Remodeler | None]) -> None:
        """Listens at once, on a free port. `remodeler` is called when the first slider moves."""
        super().__init__((_LOOPBACK, 0), _Handler)
        self.page, self.token = as_served(page), secrets.token_urlsafe(32)
        self._make_remodeler, self._turn = remodeler, threading.Lock()

    @property
    def url(self) -> str:
        return f"http://{_LOOPBACK}:{self.server_port}/{self.token}/"

    def start(self) -> None:
        """Serves on a thread of its own until `stop`."""
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser that leaves before its answer is no fault."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    @cached_property
    def _remodeler(self) -> Remodeler | None:
        return self._make_remodeler()

    def answer(self, question: _Question) -> bytes:
        with self._turn:
            remodeler = self._remodeler
            if remodeler is None or remodeler.fingerprint != question.fingerprint:
                raise _Refusal(HTTPStatus.CONFLICT, "The results have changed since this page was written.")
            if question.device not in remodeler.menu.choices:
                raise _Refusal(HTTPStatus.BAD_REQUEST, f"There is no device {question.device}.")
            return as_json(remodeler.remodeled(remodeler.menu.setting(question.device, question.changes)))


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 60

    def do_GET(self) -> None:
        self._respond("", "text/html", lambda: self.server.page)

    def do_POST(self) -> None:
        self._respond("remodel", "application/json", lambda: self.server.answer(self._question()))

    def _respond(self, resource: str, kind: str, content: Callable[[], bytes]) -> None:
        try:
            self._admit(resource)
            self._send(HTTPStatus.OK, kind, content())
        except _Refusal as refusal:
            self._send(refusal.status, "text/plain", refusal.text.encode())
        except OfflensError as error:
            self._send(HTTPStatus.CONFLICT, "text/plain", str(error).encode())
        except (msgspec.DecodeError, UnicodeDecodeError, DeviceError) as error:
            self._send(HTTPStatus.BAD_REQUEST, "text/plain", str(error).encode())

    def _admit(self, resource: str) -> None:
        """The token keeps out other users of the machine, and the Host a site whose name has been pointed here."""
        port = self.server.server_port
        is_ours = self.headers["Host"] in (f"{_LOOPBACK}:{port}", f"localhost:{port}")
        if not is_ours or not secrets.compare_digest(self.path.encode(), f"/{self.server.token}/{resource}".encode()):
            raise _Refusal(HTTPStatus.FORBIDDEN, "Open the whole address that offlens gave, with the same port.")

    def _question(self) -> _Question:
        length = self.headers["Content-Length"] or ""
        if not length.isdecimal() or int(length) > _MOST_QUESTION_BYTES:
            raise _Refusal(HTTPStatus.BAD_REQUEST, f"A question has a length of at most {_MOST_QUESTION_BYTES} bytes.")
        return msgspec.json.decode(self.rfile.read(int(length)), type=_Question)

    def _send(self, status: HTTPStatus, kind: str, content: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Referrer-Policy", "no-referrer")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged, since their paths hold the token."""
