"""The client, against a server on loopback that only refuses."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from iselwatch.remote import Remote
from iselwatch_services.access.tokens import TokenRequest
from iselwatch_services.errors import TooLargeError, UnavailableError
from iselwatch_services.settings import Settings


@pytest.fixture
def refusing():
    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.asked.append(self.command)
            self.send_error(413 if self.command == "PUT" else 502)

        do_GET = do_POST = do_PUT = answer

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.asked = []
    server.remote = Remote(f"http://127.0.0.1:{server.server_port}", None, Settings(reconnect_seconds=1))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


def test_only_what_does_no_harm_twice_is_repeated(refusing):
    with pytest.raises(UnavailableError):
        refusing.remote.create_token(TokenRequest(name="ci"))
    assert refusing.asked == ["POST"]
    with pytest.raises(UnavailableError):
        refusing.remote.list_tokens()
    assert refusing.asked.count("GET") > 1


def test_a_module_that_is_refused_is_named(refusing):
    with pytest.raises(TooLargeError, match=r"refuses big\.ll"):
        refusing.remote.add_module("big.ll", b";")
