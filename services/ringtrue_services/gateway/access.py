"""Who may send audio and read verdicts."""

import binascii
from base64 import b64decode
from contextlib import suppress
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi.requests import HTTPConnection
from twilio.request_validator import RequestValidator

from ringtrue_services.gateway.refusal import Cause, RefusedError
from ringtrue_services.settings import GatewaySettings

TWILIO_PATH = "/v1/twilio"

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ip_address(host or "").is_loopback
    return host == "localhost"


class Access:
    def __init__(self, host: str, settings: GatewaySettings) -> None:
        self._settings = settings
        # Twilio can reach loopback only through a proxy, and then so can others.
        is_proxied = settings.public_url or settings.twilio_auth_token
        self.is_private = is_loopback(host) and not is_proxied

    def check_api(self, request: HTTPConnection) -> None:
        if not (token := self._settings.api_token):
            self._check_local(request, "RINGTRUE_API_TOKEN")
        elif not compare_digest(_token_in(request), token.encode()):
            detail = "give the API token, as Authorization: Bearer TOKEN"
            raise RefusedError(Cause.UNAUTHORIZED, detail)

    def check_twilio(self, request: HTTPConnection) -> None:
        if not (token := self._settings.twilio_auth_token):
            if self._settings.api_token:  # or this would be a way round it
                raise RefusedError(Cause.FORBIDDEN, "RINGTRUE_TWILIO_AUTH_TOKEN is not set")
            self._check_local(request, "RINGTRUE_TWILIO_AUTH_TOKEN")
            return
        signature = request.headers.get("x-twilio-signature", "")
        with suppress(ValueError):  # a Host that is no address
            validator = RequestValidator(token)
            if any(validator.validate(url, {}, signature) for url in self._signed_urls(request)):
                return
        detail = (
            "X-Twilio-Signature does not fit RINGTRUE_TWILIO_AUTH_TOKEN and RINGTRUE_PUBLIC_URL"
        )
        raise RefusedError(Cause.FORBIDDEN, detail)

    def _signed_urls(self, request: HTTPConnection) -> list[str]:
        """Twilio signs the address in the TwiML, which a proxy hides, at times with a slash."""
        public = urlsplit(self._settings.public_url or f"//{request.headers.get('host', '')}")
        path = public.path.rstrip("/").removesuffix(TWILIO_PATH) + TWILIO_PATH
        query = request.scope["query_string"].decode("latin-1")
        return [
            f"{scheme}://{public.netloc}{path}{slash}{query and '?'}{query}"
            for scheme in ("wss", "ws")
            for slash in ("", "/")
        ]

    def _check_local(self, request: HTTPConnection, secret: str) -> None:
        """Loopback is not private enough: browsers, rebound names and tunnels all reach it."""
        headers, host = request.headers, request.headers.get("host", "")
        with suppress(ValueError):
            if (
                self.is_private
                and is_loopback(urlsplit(f"//{host}").hostname)
                and headers.get("origin") in (None, f"http://{host}")
                and headers.get("sec-fetch-site") in (None, "same-origin", "none")
                and not any(name in headers for name in _PROXY_HEADERS)
            ):
                return
        raise RefusedError(Cause.FORBIDDEN, f"without {secret}, only this machine may connect")


def _token_in(request: HTTPConnection) -> bytes:
    scheme, _, credential = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credential.strip().encode("latin-1")
    if scheme.lower() == "basic":  # all that jambonz and mod_audio_fork can send
        with suppress(binascii.Error, ValueError):
            return b64decode(credential).partition(b":")[2]
    # A browser's socket cannot set a header.
    is_socket = request.scope["type"] == "websocket"
    return request.query_params.get("token", "").encode() if is_socket else b""
