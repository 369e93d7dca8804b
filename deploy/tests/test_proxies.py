"""Proxies before the server and before the client, all on loopback."""

import os
import socket
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
import uvicorn

from iselwatch.proxies import route_to
from iselwatch.remote import Remote
from iselwatch_dashboards.site import add_pages
from iselwatch_services.access.tokens import TokenRequest
from iselwatch_services.api.app import create_app
from iselwatch_services.errors import InputError, UnavailableError
from iselwatch_services.fleet.context import Context
from iselwatch_services.operations import Service
from iselwatch_services.settings import Settings
from iselwatch_services.store.upgrade import open_database
from iselwatch_testing.programs import need
from iselwatch_testing.servers import Process, free_port, wait_until


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with closing(open_database(f"sqlite:///{tmp_path_factory.mktemp('store')}/store.db")) as db:
        service = Service(Context(db, Settings()))
        app, port = create_app(service), free_port()
        add_pages(app)
        running = uvicorn.Server(uvicorn.Config(app, "127.0.0.1", port, log_config=None))
        thread = threading.Thread(target=running.run)
        thread.start()
        wait_until(lambda: running.started, "the API")
        yield f"http://127.0.0.1:{port}", service.create_token(TokenRequest(name="me", scope="admin")).token
        running.should_exit = True
        thread.join()


@pytest.fixture
def http_proxy():
    """It notes what it is asked for, and passes nothing on."""

    class Handler(BaseHTTPRequestHandler):
        def handle(self):
            proxy.asked.append(self.request.recv(4096))
            self.request.sendall(b"HTTP/1.0 502 Bad Gateway\r\n\r\n")

    with HTTPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.asked, proxy.address = [], f"127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        proxy.shutdown()


def tokens_of(server):
    with closing(Remote(*server, Settings(reconnect_seconds=0))) as remote:
        return [token.name for token in remote.list_tokens()]


@pytest.mark.parametrize(
    ("headers", "scheme"),
    [
        ({"X-Forwarded-Proto": "https"}, "https"),
        ({"X-Forwarded-Proto": "HTTPS, http"}, "https"),
        ({"Forwarded": 'for=192.0.2.1;proto="https", proto=http'}, "https"),
        ({"Origin": "https://isel.example", "X-Forwarded-Proto": "http"}, "https"),
        ({"Origin": "http://isel.example", "Forwarded": "proto=http, proto=https"}, "http"),
        ({}, "http"),
    ],
)
def test_behind_a_tls_proxy_at_another_address_the_token_stays_on_https(server, headers, scheme):
    url, token = server
    transport = httpx.HTTPTransport(local_address="127.0.0.2")
    with httpx.Client(
        base_url=url, headers={"Host": "isel.example", **headers}, transport=transport
    ) as proxy:
        cookie = proxy.post("/sign-in", data={"token": token}).headers["set-cookie"]
        assert ("; Secure" in cookie) == (scheme == "https")
        welcome = proxy.get("/", headers={"Authorization": f"Bearer {token}"}).text
        assert f"ISELWATCH_SERVER={scheme}://isel.example" in welcome


def test_a_socks_proxy_is_used(server, tmp_path, monkeypatch):
    port = free_port()
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{port}")
    with pytest.raises(UnavailableError, match="through ALL_PROXY"):
        tokens_of(server)
    proxy = Process([need("microsocks"), "-i", "127.0.0.1", "-p", str(port)], tmp_path / "log")
    try:
        wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() is None, "the proxy")
        assert tokens_of(server) == ["me"]
    finally:
        proxy.kill()


def test_an_http_proxy_is_used_and_is_no_socks_proxy(server, http_proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks5://{http_proxy.address}")
    with pytest.raises(UnavailableError, match="does not answer in SOCKS 5"):
        tokens_of(server)
    monkeypatch.setenv("http_proxy", http_proxy.address)
    with pytest.raises(UnavailableError, match=r"through HTTP_PROXY.*502"):
        tokens_of(server)
    assert http_proxy.asked[-1].startswith(f"GET {server[0]}/api/v1/tokens".encode())


def test_a_proxy_matters_only_if_it_is_needed(server, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks4://me:secret@127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "fd00::/8, [::1]")
    with pytest.raises(InputError, match=r"^ALL_PROXY is not an [^@]*$"):
        tokens_of(server)
    monkeypatch.setenv("NO_PROXY", "fd00::/8, 127.0.0.0/8")
    assert tokens_of(server) == ["me"]


@pytest.mark.parametrize(
    ("entry", "covered", "other"),
    [
        ("fd00::/8", "http://[fd12::1]:8470", "http://[2001:db8::1]"),
        ("::1", "http://[::1]:8470", "http://[::2]"),
        ("[::1]:8470", "http://[::1]:8470", "http://[::1]:8471"),
        ("192.0.2.0/24", "http://192.0.2.7", "http://198.51.100.7"),
        ("Isel.example", "https://ci.isel.example", "https://diesel.example"),
        ("*.isel.example", "http://ci.isel.example:8470", "http://example"),
        (".isel.example:443", "https://isel.example", "http://isel.example"),
        ("https://isel.example", "https://isel.example", "http://isel.example"),
    ],
)
def test_what_no_proxy_covers(entry, covered, other, monkeypatch):
    monkeypatch.setattr("iselwatch.proxies._transport", lambda proxy: proxy)
    monkeypatch.setenv("ALL_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", f"localhost,, {entry}")
    assert [route_to(httpx.URL(url))[0] is None for url in (covered, other)] == [True, False]
