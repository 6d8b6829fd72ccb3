import asyncio
import socket
import time
from base64 import b64encode
from collections import defaultdict
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from standardwebhooks import Webhook

from ringtrue.wire.connection import connect_async
from ringtrue.wire.keys import Keys
from ringtrue_services.local.redis_server import private_redis
from tests.support import phones
from tests.support.data import needs_prompts
from tests.support.deciders import deciding, documented_rights, eventually
from tests.support.engine import checksum, speech

pytestmark = needs_prompts

SECRET = "whsec_" + b64encode(bytes(range(32))).decode()


@pytest.fixture
async def receiver():
    state = SimpleNamespace(got={}, tries=defaultdict(list), answer=lambda body: 204)

    async def handle(request):
        body = Webhook(SECRET).verify(await request.read(), dict(request.headers))
        state.tries[request.headers["webhook-id"]].append(time.monotonic())
        if (status := state.answer(body)) == 204:
            state.got[request.headers["webhook-id"]] = body
        return web.Response(status=status, headers={"location": "/moved"})

    async def until(count):
        await eventually(lambda: asyncio.sleep(0, len(state.got) >= count))

    async with RawTestServer(handle, host="127.0.0.1") as server:
        state.settings = {"webhook_url": str(server.make_url("/hook")), "webhook_secret": SECRET}
        state.until = until
        yield state


async def call(url, call_id="call"):
    first = phones.opening(call_id, meta={"name": "Zoë"})
    return await phones.stream_call(url, first, speech(3).tobytes(), 8000)


async def test_every_event_is_signed_and_two_gateways_send_it_once(
    start, decider, receiver, redis, keys
):
    start(**receiver.settings)
    events = await call(start(**receiver.settings).url)
    await receiver.until(len(events))
    await eventually(lambda: redis.xpending(keys.decisions, "webhooks"), lambda p: not p["pending"])
    for event in events:
        body = receiver.got[event["event_id"]]
        assert (body["type"], body["data"]) == (f"call.{event['event']}", event)
    assert set(map(len, receiver.tries.values())) == {1}


async def test_an_event_that_keeps_failing_backs_off_and_holds_up_no_other(
    start, decider, receiver
):
    receiver.answer = lambda body: 307 if body["data"]["call_id"] == "cursed" else 204
    url = start(**receiver.settings).url
    cursed, blessed = await call(url, "cursed"), await call(url)
    await receiver.until(len(blessed))
    tries = receiver.tries[cursed[0]["event_id"]]
    await eventually(lambda: asyncio.sleep(0, len(tries) >= 4))
    assert tries[1] - tries[0] >= 0.9
    assert tries[3] - tries[2] >= 1.9


async def test_a_dead_receiver_delays_no_decision_and_a_restart_loses_nothing(
    start, decider, receiver
):
    with socket.create_server(("127.0.0.1", 0)) as mute:  # it takes connections, and says nothing
        dead = receiver.settings | {"webhook_url": f"http://127.0.0.1:{mute.getsockname()[1]}"}
        url = start(**dead).url
        events = await call(url) + await call(url, "second")
        assert 'result="failed"} 0.0' in (await phones.get(url + "/metrics"))[1]  # they still hang
        await start.stop()
    events += await call(start().url, "meanwhile")
    start(**receiver.settings)
    await receiver.until(len(events))
    assert receiver.got.keys() == {event["event_id"] for event in events}


async def test_the_manuals_acl_is_enough_for_a_gateway(start, receiver, tmp_path):
    rights = documented_rights(Keys())
    with private_redis(tmp_path) as url:
        limited = url.replace("//", "//ringtrue:hunter2@")
        async with connect_async(url) as admin, deciding(admin, Keys(), checksum()):
            await admin.execute_command("ACL", "SETUSER", "ringtrue", "on", ">hunter2", *rights)
            http = start(limited, "ringtrue", **receiver.settings).url
            await receiver.until(len(await call(http)))
            for path in ("/v1/calls", "/v1/calls/call", "/healthz"):
                assert (await phones.get(http + path))[0] == 200
            await start.stop()
            refused = {each["object"] for each in await admin.acl_log()}
    assert refused <= {"client", "client|setinfo"}  # which redis-py tries, and does without
