"""The history's routes, and who may use them."""

import csv
import json
from contextlib import closing
from urllib.parse import quote

import aiohttp
import pytest
from websockets.exceptions import InvalidStatus
from yarl import URL

from ringtrue.errors import RingtrueError
from ringtrue_services.gateway.tokens import Tokens
from ringtrue_services.history.records import Finding
from ringtrue_services.history.store import History
from tests.support import phones
from tests.support.commands import refusal, ringtrue
from tests.support.history import event, ids
from tests.support.history_gateway import gateways

SECRETS = {name: f"the-secret-of-the-{name}" for name in ("pbx", "auditor", "analyst", "api")}
SCOPES = {"pbx": "send", "auditor": "read", "analyst": "review"}
TOKENS = [f"{name}:{scope}:{SECRETS[name]}" for name, scope in SCOPES.items()]


@pytest.fixture
def history(tmp_path):
    with closing(History(str(tmp_path / "history.sqlite"))) as opened:
        yield opened


@pytest.fixture
def start(redis_url, keys, history):
    with gateways(redis_url, keys, history) as start:
        yield start


async def ask(url, request, body=None, who=None, headers=()):
    method, path = request.split()
    headers = dict(headers) | ({"Authorization": f"Bearer {SECRETS[who]}"} if who else {})
    async with (
        aiohttp.ClientSession() as http,
        http.request(method, URL(url + path, encoded=True), json=body, headers=headers) as reply,
    ):
        assert "access-control-allow-origin" not in reply.headers
        assert reply.status != 200 or reply.headers["cache-control"] == "no-store"
        is_json = reply.content_type == "application/json" and reply.status != 204
        return reply.status, await (reply.json() if is_json else reply.read())


async def test_a_review_from_the_queue_to_the_erasure(start, history):
    odd = "sip:a/b?c#d%20\n<é>/label"
    path = f"/v1/history/{quote(odd, safe='')}"
    history.save([event("human"), event(odd, "spoof", scores=[5], clip=b"ab", meta={"to": "a=b"})])
    url = start(tokens=TOKENS)

    async def analyst(request, body=None):
        status, answer = await ask(url, request, body, "analyst")
        assert status in (200, 204), answer
        return answer

    assert await analyst("GET /v1/whoami") == {
        "name": "analyst",
        "scopes": ["read", "review"],
        "history": True,
    }
    [call] = (await analyst("GET /v1/history?verdict=spoof&label=none&meta=to=a=b"))["calls"]
    assert (call["call_id"], call["label"], call["has_audio"]) == (odd, None, True)
    assert call["recorder_url"] == f"https://tapes.example/{quote(odd, safe='')}"
    [stream] = (await analyst(f"GET {path}"))["streams"]
    assert (stream["scores"][0]["score"], stream["thresholds"]["spoof"]) == (5, 0.9)
    schemas = (await phones.get(url + "/openapi.json"))[1]["components"]["schemas"]
    assert schemas["Stream"]["properties"]["scores"]["items"]["required"] == [*stream["scores"][0]]
    assert "attachment" not in stream["events"][0]
    assert (await analyst(f"GET {stream['audio']['url']}")).endswith(b"ab")

    labelled = await analyst(f"PUT {path}/label", {"label": "bonafide", "note": "<i>hoarse"})
    assert [labelled[each] for each in ("label", "note", "labelled_by")] == [
        *("bonafide", "<i>hoarse", "analyst")
    ]
    assert labelled["labelled_at"] >= call["at"]
    first = await analyst(f"GET /v1/history?limit=1&since={call['at'] - 60_000}")
    second = await analyst(f"GET /v1/history?cursor={first['next']}")
    assert first["calls"] + second["calls"] == [labelled, *second["calls"][:1]]
    assert second["calls"][0]["call_id"] == "human"
    days = (await analyst("GET /v1/overview?days=2&timezone=Asia/Tokyo"))["days"]
    assert sum(day["disagreed"] for day in days) == 1
    sample = await analyst("POST /v1/samples", {"size": 5})
    assert (sample["size"], sample["labelled"], sample["drawn_by"]) == (2, 1, "analyst")
    assert await analyst("GET /v1/samples") == {"samples": [sample]}

    await analyst(f"DELETE {path}")
    for request in (f"GET {path}", f"GET {stream['audio']['url']}", f"DELETE {path}"):
        assert (await ask(url, request, who="analyst"))[0] == 404
    assert ids(history) == ["human"]


async def test_each_token_opens_only_its_scopes(start, history):
    history.save([event()])
    url = start(tokens=TOKENS, api_token=SECRETS["api"])
    readers = {"auditor", "analyst"}
    reading = ("history", "history/call", "audio/0", "overview", "samples")
    for request, body, admitted in [
        *((f"GET /v1/{path}", None, readers) for path in reading),
        ("GET /v1/calls", None, {*readers, "api"}),
        ("GET /v1/calls/call", None, set(SECRETS)),
        ("PUT /v1/history/call/label", {"label": "spoof"}, {"analyst"}),
        ("POST /v1/samples", {}, {"analyst"}),
        ("DELETE /v1/history/call", None, {"analyst"}),
    ]:
        statuses = {who: (await ask(url, request, body, who))[0] for who in SECRETS}
        assert {who for who, status in statuses.items() if status != 403} == admitted, request
        assert (await ask(url, request, body))[0] == 401
    for who in ("pbx", "api"):
        async with phones.socket_to(url, f"/v1/stream?token={SECRETS[who]}"):
            pass
    for path in (f"/v1/stream?token={SECRETS['analyst']}", "/v1/twilio"):
        with pytest.raises(InvalidStatus, match="403"):
            await phones.socket_to(url, path)


@pytest.mark.parametrize("who", [None, "analyst"])
async def test_another_origin_can_neither_read_nor_label(start, history, who):
    history.save([event()])
    url = start(tokens=TOKENS if who else None)
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
        *([] if who else [{"Host": "rebound.example"}]),
    ):
        for request in ("GET /v1/history", "PUT /v1/history/call/label", "DELETE /v1/history/call"):
            assert (await ask(url, request, {"label": "spoof"}, who, headers))[0] == 403
    assert ids(history, label="none") == ["call"]
    own = {"Origin": url, "Sec-Fetch-Site": "same-origin"}
    _, call = await ask(url, "PUT /v1/history/call/label", {"label": "spoof"}, who, own)
    assert call["labelled_by"] == (who or "local")


async def test_bad_requests_are_refused_and_change_nothing(start, history):
    history.save([event()])
    url = start()
    queries = ("verdict=fake", "verdikt=spoof", "limit=501", "cursor=x", "since=soon", "meta=a")
    for query in (*queries, f"cursor={'9' * 30}-1", f"q={'a' * 300}"):
        assert (await ask(url, f"GET /v1/history?{query}"))[0] == 422, query
    for zone in ("Mars/Olympus", "Europe", "../etc", "%00"):
        assert (await ask(url, f"GET /v1/overview?timezone={zone}"))[0] == 422, zone
    notes = ("x" * 4001, "\ud800", 7, float("nan"))
    for body in ({}, {"label": "fake"}, *({"label": "spoof", "note": each} for each in notes)):
        assert (await ask(url, "PUT /v1/history/call/label", body))[0] == 422
    huge = {"label": "spoof", "note": "x" * 100_000}
    assert (await ask(url, "PUT /v1/history/call/label", huge))[0] == 413
    assert (await ask(url, "PUT /v1/history/other/label", {"label": "spoof"}))[0] == 404
    assert (await ask(url, "GET /v1/history?since=0001-01-01&until=9999-12-31&q=%00%22"))[0] == 200
    assert ids(history, label="none") == ["call"]


async def test_without_a_history_the_routes_say_so(start):
    url = start("off")
    assert (await ask(url, "GET /v1/whoami"))[1]["history"] is False
    status, answer = await ask(url, "GET /v1/history")
    assert (status, "--history" in answer["detail"]) == (404, True)


@pytest.mark.parametrize(
    "token",
    [
        "hunter2-hunter2-hunter2",
        "a:write:hunter2-hunter2-hunter2",
        "a:read:hunter2",
        "a:read:the-api-token-hunter2",
        "a:read:hunter2-hunter2-hunter2,b:send:hunter2-hunter2-hunter3",
    ],
)
def test_a_bad_token_is_named_by_its_place_and_not_quoted(token):
    with pytest.raises(RingtrueError, match="RINGTRUE_TOKENS: token 2") as refused:
        Tokens("the-api-token-hunter2", [TOKENS[0], token])
    assert "hunter2" not in str(refused.value)


def test_exports_keep_text_as_text_and_the_command_erases(history, tmp_path):
    formula, note = '=HYPERLINK("x")', "@é,\n;+1"
    history.save([event(formula, "spoof", scores=[5], meta={"a": "-1"}), event("other", at=0)])
    history.label(formula, Finding(label="spoof", note=note), "analyst")
    address = ("--history", f"sqlite:///{history.database.file}")

    ringtrue("history", "export", *address, "-o", tmp_path / "calls.csv")
    with (tmp_path / "calls.csv").open(encoding="utf-8-sig", newline="") as file:
        flagged, other = csv.DictReader(file)
    assert (flagged["call_id"], flagged["note"]) == ("'" + formula, "'@é,\n;'+1")
    assert (json.loads(flagged["meta"]), other["at"][:10]) == ({"a": "-1"}, "1970-01-01")
    assert (tmp_path / "calls.csv").stat().st_mode & 0o777 == 0o600

    printed = ringtrue("history", "export", *address, "--format", "jsonl", "--label", "spoof")
    [line] = map(json.loads, printed.stdout.splitlines())
    assert line == {"v": 1} | history.call(formula).model_dump(mode="json")
    assert (line["call_id"], line["note"]) == (formula, note)

    erased = ringtrue("history", "erase", formula, "\udcff", *address)
    assert (erased.returncode, erased.stderr) == (1, "error: the history has no call \\udcff\n")
    assert ids(history) == ["other"]


@pytest.mark.long
def test_the_commands_name_what_is_wrong(history, tmp_path):
    history.check()
    (tmp_path / "notes.txt").write_text("not a database, but long enough to be looked at")
    file = history.database.file
    for arguments, cause in [
        (("--history", tmp_path / "missing"), "There is no history"),
        (("--namespace", "other"), "history-other.sqlite"),
        (("--history", tmp_path / "notes.txt"), "file is not a database"),
        (("--history", file, "--since", "soon"), "--since"),
        (("--history", file, "-o", file), "is the history itself"),
    ]:
        assert cause in refusal("history", "export", *arguments)
