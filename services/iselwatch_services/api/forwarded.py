"""Knowing that a request came by HTTPS, although a proxy passed it on in plain HTTP."""

import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

# Of several proxies, the first is the one that the client spoke to.
_SAYS_HTTPS = {
    "x-forwarded-proto": r"https\b",
    "forwarded": r'[^,]*\bproto="?https\b',
    "origin": r"https://",  # a browser's own word, for a proxy that adds no header
}


class ForwardedScheme:
    """Believes any sender: a false claim gets it only a Secure cookie and https:// addresses."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            if any(re.match(words, headers.get(name, ""), re.I) for name, words in _SAYS_HTTPS.items()):
                scope["scheme"] = "https"
        await self._app(scope, receive, send)
