import os
from base64 import b64encode

import pytest
from websockets.exceptions import InvalidStatus

from loadtest.ports import reserve_port
from tests.support import phones
from tests.support.commands import refusal

TOKEN, TWILIO = "the-api-token", "the-twilio-token"
PUBLIC = "wss://calls.example.com/v1/twilio"


async def handshake(url, path, headers=None):
    try:
        async with phones.socket_to(url, path, additional_headers=headers):
            return 101
    except InvalidStatus as error:
        return error.response.status_code


def basic(password):
    return {"Authorization": "Basic " + b64encode(f"anyone:{password}".encode()).decode()}


async def test_with_a_token_nothing_opens_without_it(start):
    url = start(api_token=TOKEN + "\n").url  # as a secret made from a file has it
    wrong = [
        {},
        basic("guess"),
        *({"Authorization": a} for a in ("Bearer ", "Bearer x", "Basic !")),
    ]
    for headers in wrong:
        assert await handshake(url, "/v1/stream", headers) == 401
        for path in ("/v1/calls", "/v1/calls/a", f"/v1/calls?token={TOKEN}"):
            assert (await phones.get(url + path, **headers))[0] == 401
    for headers in (basic(TOKEN), {"Authorization": f"Bearer {TOKEN}"}):
        assert await handshake(url, "/v1/stream", headers) == 101
        assert await phones.get(url + "/v1/calls", **headers) == (200, [])
    assert await handshake(url, f"/v1/stream?token={TOKEN}") == 101
    assert await handshake(url, "/v1/stream?token=é") == 401
    assert await handshake(url, "/v1/twilio") == 403
    _, metrics = await phones.get(url + "/metrics")
    assert 'refusals_total{cause="unauthorized",protocol="stream"} 6.0' in metrics
    assert 'connections_total{protocol="stream"} 3.0' in metrics


@pytest.mark.parametrize(
    "public", ["https://calls.example.com", "wss://calls.example.com/", PUBLIC]
)
async def test_twilios_signature_is_checked_against_the_public_address(start, public):
    url = start(twilio_auth_token=TWILIO, public_url=public).url
    for address in (PUBLIC, PUBLIC + "/"):
        assert await handshake(url, "/v1/twilio", phones.signed(TWILIO, address)) == 101
    inside = phones.signed(TWILIO, url.replace("http", "ws") + "/v1/twilio")
    elsewhere = phones.signed(TWILIO, "wss://other.example.com/v1/twilio")
    forwarded = elsewhere | {"X-Forwarded-Host": "other.example.com"}
    for headers in (None, phones.signed("guess", PUBLIC), inside, forwarded):
        assert await handshake(url, "/v1/twilio", headers) == 403
    # It is behind a proxy, so loopback proves nothing.
    assert await handshake(url, "/v1/stream") == 403
    assert (await phones.get(url + "/v1/calls"))[0] == 403


async def test_without_a_public_address_the_signature_is_over_the_one_that_was_dialled(start):
    url = start(twilio_auth_token=TWILIO).url
    headers = phones.signed(TWILIO, url.replace("http", "ws") + "/v1/twilio")
    assert await handshake(url, "/v1/twilio", headers) == 101


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example.com"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
    ids=str,
)
async def test_on_loopback_another_origin_or_a_tunnel_gets_nothing(start, headers):
    url = start().url
    for path in ("/v1/stream", "/v1/twilio"):
        assert await handshake(url, path, headers) == 403
        assert await handshake(url, path, {"Origin": url}) == 101
    assert (await phones.get(url + "/v1/calls", **headers))[0] == 403


async def test_a_name_that_was_pointed_at_loopback_gets_nothing(start):
    url = start().url
    assert (await phones.get(url + "/v1/calls", Host="other.example.com"))[0] == 403
    assert (await phones.get(url + "/v1/calls", Host="localhost:8000"))[0] == 200


async def test_audiosocket_admits_only_its_list(start):
    start(audiosocket_port=(port := reserve_port()), audiosocket_allow=["192.0.2.0/24, 192.0.3.7"])
    assert b"127.0.0.1 is not in --audiosocket-allow" in await phones.audiosocket_call(port, b"")


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--host", "0.0.0.0"], "RINGTRUE_API_TOKEN"),
        (["--host", "0.0.0.0", "--api-token", " "], "RINGTRUE_API_TOKEN"),
        (["--public-url", "https://calls.example.com"], "RINGTRUE_TWILIO_AUTH_TOKEN"),
        (["--host", "0.0.0.0", "--audiosocket-port", 9092], "--audiosocket-allow"),
        (["--webhook-url", "http://127.0.0.1:9", "--webhook-secret", "a" * 17], "--webhook-secret"),
        (["--audiosocket-allow", "the-office"], "--audiosocket-allow"),
        (["--webhook-url", "http://127.0.0.1:9"], "RINGTRUE_WEBHOOK_SECRET"),
        (
            ["--webhook-url", "http://127.0.0.1:9", "--webhook-secret", "hunter2"],
            "--webhook-secret",
        ),
    ],
)
def test_it_does_not_start_without_its_secret(redis_url, flags, advice):
    clean = {name: value for name, value in os.environ.items() if "_TOKEN" not in name}
    line = refusal("gateway", "--redis", redis_url, "--port", 0, *flags, env=clean)
    assert advice in line
    assert "hunter2" not in line
