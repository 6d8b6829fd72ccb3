"""The HTTP routes that look verdicts up."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query
from redis.asyncio import Redis
from starlette.convertors import PathConvertor, register_url_convertor

from ringtrue.wire.chunk import CallKey
from ringtrue.wire.cursor import read_event
from ringtrue.wire.event import Event, Reason
from ringtrue.wire.keys import Keys
from ringtrue_actors.store.verdicts import Undecided, read_verdict, review
from ringtrue_services.gateway.events import EventSubscriber
from ringtrue_services.gateway.tokens import Guard, Scope

_MAX_WAIT_SECONDS = 30
_RECENT_CALLS = 20
_RECENT_EVENTS = 200
_LACKS_SPEECH = (Reason.NO_SPEECH, Reason.TOO_SHORT, Reason.POSSIBLE_ECHO)

Wait = Annotated[
    float,
    Query(ge=0, le=_MAX_WAIT_SECONDS, description="Seconds to wait for a decision on speech."),
]


class _AnyText(PathConvertor):
    """Matches every call id. Starlette's `path` refuses a newline, and drops one at the end."""

    regex = "(?s:.*)"


register_url_convertor("any_text", _AnyText())
CALL_ID = "{call_id:any_text}"


def verdict_routes(
    redis: Redis, keys: Keys, subscriber: EventSubscriber, needs: Guard
) -> APIRouter:
    routes = APIRouter()

    @routes.get("/v1/calls", dependencies=[Depends(needs(Scope.LIST, Scope.READ))])
    async def recent_calls() -> list[Event]:
        """The latest event of each of the 20 streams that last had one, newest first."""
        entries: Any = await redis.xrevrange(keys.decisions, count=_RECENT_EVENTS)
        latest: dict[CallKey, Event] = {}
        for event in filter(None, (read_event(fields) for _, fields in entries)):
            latest.setdefault(event.key, event)
            if len(latest) == _RECENT_CALLS:
                break
        return [await review(redis, keys, each) for each in latest.values()]

    @routes.get(
        f"/v1/calls/{CALL_ID}",
        dependencies=[Depends(needs(Scope.SEND, Scope.READ))],
        responses={404: {"description": "No such call."}},
    )
    async def verdict(call_id: str, wait: Wait = 0) -> Event | Undecided:
        """The latest event of the call's newest stream, or of its newest that was `spoof`.

        It is `bonafide` only if all the call's open streams are.
        """
        with subscriber.subscribe(call_id) as events:
            found = await read_verdict(redis, keys, call_id)
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    while _awaits_speech(found):
                        await events.get()
                        found = await read_verdict(redis, keys, call_id)
        if found is None and wait:  # a stream may have opened meanwhile, which sends no event
            found = await read_verdict(redis, keys, call_id)
        if found is None:
            raise HTTPException(404, "No call with this id has been heard, or it was too long ago.")
        return found

    return routes


def _awaits_speech(found: Event | Undecided | None) -> bool:
    if not isinstance(found, Event):
        return True
    return found.event != "closed" and found.reason in _LACKS_SPEECH
