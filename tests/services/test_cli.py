import csv
import os
import socket
import subprocess
import sys

import pytest
from redis import Redis

from ringtrue.backbones.registry import backbone_spec
from ringtrue.engine.calibration import write_calibration
from ringtrue.wire.event import Event
from tests.support.commands import json_lines, refusal, ringtrue
from tests.support.data import AUDIO, needs_corpus, needs_prompts
from tests.support.engine import calibration, speech
from tests.support.files import write_clip

pytestmark = needs_prompts


@pytest.fixture
def voice(tmp_path):
    return write_clip(tmp_path, speech(1), 8000)


@pytest.fixture
def closed_port():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield closed.getsockname()[1]


def test_bad_files_are_named_and_the_others_go_on(tmp_path, voice):
    contents = {"empty.wav": b"", "cut.wav": voice.read_bytes()[:30], "text.wav": b"hello" * 99}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    names = [*contents, "missing.wav", "./pcm16.wav"]
    *errors, closed = json_lines("detect", *names, status=1, cwd=tmp_path)
    assert [set(line) for line in errors] == [{"file", "error"}] * 4
    assert [line["file"] for line in [*errors, closed]] == names
    assert "empty" in errors[0]["error"]
    assert "truncated" in errors[1]["error"]
    assert set(closed) == {"file", "side", *Event.model_json_schema()["properties"]}
    assert (closed["event"], closed["side"], closed["reason"]) == ("closed", "mono", "too_short")


def test_the_table_keeps_a_file_name_as_text(voice):
    odd = voice.rename(voice.with_name("[red]:smile:\x1b[2J.wav"))
    table = ringtrue("detect", odd).stdout
    assert "[red]:smile:\\x1b[2J.wav" in table
    assert "deferred" in table


@needs_corpus
def test_score_gives_the_published_networks_scores():
    with (AUDIO / "golden/aasist.csv").open() as file:
        rows = list(csv.DictReader(file))[:17]
    [line] = json_lines("score", AUDIO / rows[0]["path"], "--backbone", "aasist")
    assert [step["samples"] for step in line["steps"]] == [int(row["samples"]) for row in rows]
    expected = [float(row["spoof_logit"]) - float(row["bonafide_logit"]) for row in rows]
    assert [step["score"] for step in line["steps"]] == pytest.approx(expected, abs=1e-3)


def test_a_flag_beats_its_variable_which_beats_the_default(voice):
    env = os.environ | {"RINGTRUE_THETA": "0.8", "RINGTRUE_K": "4", "RINGTRUE_PRESET": "paper"}
    [line] = json_lines("detect", voice, "--k", 3, env=env)
    rule = {"theta": 0.8, "k": 3, "min_speech_seconds": 0, "prior": 0.5, "gate": "none"}
    assert line["rule"] == rule | {"whole_call": False, "theta_spoof": 0.8, "theta_bonafide": 0.8}


def test_a_rule_that_could_never_say_spoof_is_pointed_out(voice):
    assert "never sure enough" in ringtrue("detect", voice, "--prior", 1e-12).stderr
    assert ringtrue("detect", voice).stderr == ""


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--theta", 0.4), "--theta: Input should be greater than 0.5"),
        (("--backbone", "rawnet9"), "Choose from: telephone"),
        (("--k", 40), "could never commit"),
        (("--side", "agent"), "left, right"),
    ],
)
def test_a_bad_setting_is_one_message(voice, flags, words):
    assert words in refusal("detect", voice, *flags)


@pytest.mark.parametrize("command", [("detect", "any.wav"), ("up",)])
def test_a_calibration_for_another_backbone_is_refused(tmp_path, command):
    write_calibration(calibration(spec=backbone_spec("aasist-l")), tmp_path / "light.json")
    message = refusal(*command, "--calibration", tmp_path / "light.json")
    assert "fitted for the backbone aasist-l" in message


def test_weights_with_a_wrong_checksum_are_refused(tmp_path, voice):
    (tmp_path / "whisper-base.safetensors").write_bytes(b"other weights")
    flags = ("--backbone", "telephone@746cbb51", "--model-dir", tmp_path)
    assert "wrong checksum" in refusal("detect", voice, *flags)


def test_no_redis_is_one_message(voice, closed_port):
    for command in (("send", voice), ("up",)):
        message = refusal(*command, "--redis", f"redis://:hunter2@127.0.0.1:{closed_port}")
        assert "Cannot reach Redis" in message
        assert "hunter2" not in message
    assert "apt install redis-server" in refusal("up", env=os.environ | {"PATH": ""})


def test_send_leaves_no_audio_where_no_cluster_reads(voice, redis_url, keys):
    assert "No cluster" in refusal(
        "send", voice, "--redis", redis_url, "--namespace", keys.namespace
    )


def test_status_says_when_partitions_have_no_owner(redis_url, keys):
    store = ("--redis", redis_url, "--namespace", keys.namespace)
    assert "No cluster" in refusal("status", *store)
    with Redis.from_url(redis_url) as redis:
        redis.set(keys.partition_count, 2)
        redis.xadd(keys.audio(1), {"msg": b""}, id=f"{redis.time()[0] - 90}000-0")
    idle, stuck = json_lines("status", *store, status=1)
    assert (idle["lag_seconds"], stuck["owner"], stuck["backlog"]) == (0, None, 1)
    assert 90 <= stuck["lag_seconds"] < 200


def test_up_refuses_another_partition_count_and_a_port_in_use(redis_url, keys, closed_port):
    with Redis.from_url(redis_url) as redis:
        redis.set(keys.partition_count, 8)
    store = ("--redis", redis_url, "--namespace", keys.namespace)
    assert "Use --partitions 8" in refusal("up", *store)
    assert "another --port" in refusal("up", *store, "--partitions", 8, "--port", closed_port)


def test_help_loads_nothing_heavy():
    heavy = {"torch", "ray", "numpy"}
    code = f"import sys, ringtrue_services.cli.main; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_commands_load_no_library_that_their_work_does_not_need(voice, tmp_path):
    heavy = {"torch", "ray", "sklearn", "scipy.signal", "scipy.stats"}
    commands = [
        ["detect", voice],
        ["scan", voice, "-o", tmp_path / "scan", "--jobs", 1],
        ["degrade", voice, tmp_path / "heard.wav", "--channel", "mulaw"],
    ]
    code = (
        "import sys; from ringtrue_services.cli.main import app\n"
        f"for each in {[list(map(str, each)) for each in commands]}:\n"
        "    assert not app(each, standalone_mode=False)\n"
        f"print({heavy} & set(sys.modules))"
    )
    on_cpu = os.environ | {"RINGTRUE_DEVICE": "cpu"}
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, env=on_cpu)
    assert printed.splitlines()[-1] == "set()"
