"""The way to one server: direct, or through the proxy that the environment names for it.

httpx would set up every proxy that is named, used or not, and knows no address ranges in NO_PROXY.
"""

import os
import re
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import getproxies, proxy_bypass_environment  # type: ignore[attr-defined]

import httpx

from iselwatch_services.errors import InputError


def route_to(server: httpx.URL) -> tuple[httpx.HTTPTransport, str]:
    """A transport, and words that say in an error which way it takes."""
    named = getproxies()
    kind = server.scheme if server.scheme in named else "all"
    if kind not in named or any(_covers(entry.strip(), server) for entry in named.get("no", "").split(",")):
        return _transport(None), ""
    variable, address = f"{kind.upper()}_PROXY", named[kind].strip()
    try:
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
    except (ValueError, httpx.InvalidURL):  # their text may quote a password
        raise InputError(f"{variable} is not an http://, https://, socks5:// or socks5h:// URL") from None
    return _transport(proxy), f" through {variable} ({proxy.url.netloc.decode()})"


def _covers(entry: str, server: httpx.URL) -> bool:
    scheme, _, entry = entry.rpartition("://")
    if scheme not in ("", "all", server.scheme):
        return False
    with suppress(ValueError):
        network = ip_network(re.sub(r"^\[(.*)](?=/|$)", r"\1", entry), strict=False)
        return ip_address(server.host) in network
    host = f"[{server.host}]" if ":" in server.host else server.host
    port = server.port or (443 if server.scheme == "https" else 80)
    return entry == "*" or bool(proxy_bypass_environment(f"{host}:{port}", {"no": entry.lstrip("*")}))


def _transport(proxy: httpx.Proxy | None) -> httpx.HTTPTransport:
    kind = _SocksTransport if proxy and proxy.url.scheme.startswith("socks") else httpx.HTTPTransport
    try:
        return kind(proxy=proxy)
    except OSError as error:
        raise InputError(f"SSL_CERT_FILE: {os.environ.get('SSL_CERT_FILE')}: {error.strerror}") from None


class _SocksTransport(httpx.HTTPTransport):
    def handle_request(self, request: httpx.Request) -> httpx.Response:
        from socksio import SOCKSError

        try:
            return super().handle_request(request)
        except SOCKSError as error:  # httpx lets it through
            raise httpx.ProxyError(f"the proxy does not answer in SOCKS 5 ({error})") from None
