"""`calibrate --from-history`, `compare` and `history sample`."""

import json
from contextlib import closing
from dataclasses import replace
from datetime import UTC

import numpy as np
import pytest
import soundfile

from ringtrue.engine import score_log
from ringtrue.engine.calibration import Thresholds, read_calibration, write_calibration
from ringtrue.engine.rule import sigmoid
from ringtrue.engine.score_log import ScoreLog
from ringtrue.errors import RingtrueError
from ringtrue_services.cli import output
from ringtrue_services.cli.main import app
from ringtrue_services.history.records import CallFilter, Draw, Finding
from ringtrue_services.history.replaying import Replayable
from ringtrue_services.history.store import History
from tests.support.engine import Scripted, Session, calibration, chunks_of, detector, speech
from tests.support.files import prompt
from tests.support.history import DAY_MS, ids
from tests.support.pilots import PLAIN, RULE, SPEC, closed

on_both_databases = pytest.mark.parametrize("database", ["sqlite", "postgresql"])


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def history(database, request, tmp_path, monkeypatch):
    address = "calls.sqlite"
    if database == "postgresql":
        address = request.getfixturevalue("postgresql").new_database()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RINGTRUE_HISTORY", address)
    write_calibration(PLAIN, tmp_path / "plain.json")
    write_calibration(
        PLAIN.replaced(name="strict", thresholds=Thresholds(spoof=sigmoid(4))),
        tmp_path / "strict.json",
    )
    with closing(History(address)) as opened:
        opened.check()
        yield opened


@pytest.fixture
def run(capsys, monkeypatch):
    """Run a command in this process, which saves importing SciPy each time."""

    def run(line):
        monkeypatch.setattr(output.out, "_file", None)
        app(line.split(), standalone_mode=False)
        printed = capsys.readouterr().out
        return list(map(json.loads, printed.splitlines())) if "--json" in line else printed

    return run


def label(history, **labels):
    for call_id, given in labels.items():
        history.label(call_id, Finding(label=given), "reviewer")


def endings(history, under, rule=RULE):
    calls = Replayable(history, CallFilter(), under, rule)
    return {call.name: call.ending(under, under.tightened(rule)) for call in calls}


class TestReplay:
    """The live engine decides each call, and a real history stores it."""

    CALIBRATIONS = tuple(
        calibration(f"shifted{shift}", spec=SPEC, intercept=shift, novelty_limit=2, durations=[1.1])
        for shift in (0, -3, 2)
    )

    def play(self, number, deciding):
        rng = np.random.default_rng(number)
        scores = iter(rng.normal((-5, 4, -2, -4, 1)[number % 5], 1.5, 99))
        novelties = iter(rng.normal(0.5, 1, 99))
        backbone = Scripted(lambda _: next(scores), lambda _: next(novelties))
        seconds = (11, 1, 8, 11)[number % 4]
        cuts = range(16_000, 16_000 * seconds, 16_000)
        chunks = chunks_of(speech(seconds), cuts, call_id=f"call-{number}")
        if number % 4 == 3:
            del chunks[4:7]
        elif number % 8 == 2:
            chunks[6] = chunks[6].model_copy(update={"unusable": True})
        session = Session(backbone, deciding, new_log=ScoreLog).deliver(*chunks).wait(5000)
        named = {"call_id": f"call-{number}"}
        return [
            e.model_copy(update=named | {"event_id": f"{number}-{e.event_id}"})
            for e in session.events
        ]

    @pytest.mark.parametrize("calls", [8, pytest.param(40, marks=pytest.mark.long)])
    def test_it_gives_the_stored_verdicts_and_those_of_a_live_run_under_another(
        self, history, calls
    ):
        deciding = [detector(default=each, spec=SPEC) for each in self.CALIBRATIONS]
        for number in range(calls):
            history.save(self.play(number, deciding[0]))
        stored = {call.call_id: call for call in history.each_summary(CallFilter())}
        assert {call.verdict for call in stored.values()} == {"spoof", "bonafide", "deferred"}
        assert "bad_audio" in {call.reason for call in stored.values()}
        replayed = endings(history, self.CALIBRATIONS[0])
        assert {name: ending.verdict for name, ending in replayed.items()} == {
            name: call.verdict for name, call in stored.items()
        }
        for other in deciding[1:]:
            for name, ending in endings(history, other.default).items():
                if ending is None:  # only a flagged call that then lost audio lacks scores
                    assert stored[name].verdict == "spoof"
                    assert not history.call(name).streams[0].is_complete
                else:
                    assert ending.verdict == self.play(int(name[5:]), other)[-1].verdict

    def test_a_call_that_outlasts_its_log_is_unknown(self, history, monkeypatch):
        monkeypatch.setattr(score_log, "MAX_SCORES", 5)
        history.save(self.play(0, detector(default=PLAIN, spec=SPEC)))
        assert endings(history, PLAIN) == {"call-0": None}

    def test_a_first_decision_replays_only_as_a_first_decision(self, history):
        deciding = detector(default=PLAIN, spec=SPEC, whole_call=False)
        history.save(self.play(0, deciding))
        assert endings(history, PLAIN, deciding.rule) == {"call-0": ("bonafide", "confident")}
        assert endings(history, PLAIN) == {}


def test_any_stream_can_flag_a_call_and_another_window_cannot_be_replayed(history):
    history.save([closed("two", 3.0, stream_id="a", at=1), closed("two", -5.0, stream_id="b")])
    history.save([closed("long", -5.0, windows=3)])
    assert endings(history, PLAIN)["two"].verdict == "spoof"
    assert endings(history, calibration(spec=SPEC, intercept=-3))["two"].verdict == "bonafide"
    assert endings(history, calibration(spec=SPEC, steps=5))["long"] is None


def test_compare_lists_the_changes_and_says_what_its_totals_are_worth(history, run):
    scores = {"wrong": 3.0, "caught": 6.0, "missed": 3.5, "clear": -5.0, "odd\x1b[2J": 2.5}
    history.save([closed(name, score) for name, score in scores.items()])
    history.save(
        [
            closed("other", 3.0, backbone="aasist@1"),
            closed("ungated", 3.0, rule=RULE).model_copy(update={"rule": {"gate": "none"}}),
            closed("late", 3.0, rule=replace(RULE, min_speech_seconds=2)),
            closed("bare", 3.0).with_attachment(None),
            closed("open", 3.0, kind="decision"),
            closed("tried", 3.0, meta={"source": "console"}),
        ]
    )
    label(history, wrong="bonafide", caught="spoof", missed="spoof")
    *changes, last = run("compare plain.json strict.json --json")
    assert {change["call_id"] for change in changes} == {"wrong", "missed", "odd\x1b[2J"}
    assert changes[-1] == {
        "call_id": "wrong",
        "label": "bonafide",
        "old": {"verdict": "spoof", "reason": "confident"},
        "new": {"verdict": "deferred", "reason": "uncertain"},
    }
    totals = last["totals"]
    assert (totals["calls"], totals["changed"], totals["is_biased"]) == (5, 3, True)
    assert [side["spoof"] for side in totals["by_label"]["spoof"].values()] == [2, 1]
    assert list(totals["left_out"].values()) == [1] * 6

    printed = run("compare plain.json strict.json --theta 0.91")
    assert "odd\\x1b[2J: spoof -> deferred (uncertain)\n" in printed
    assert "take error rates only from a random sample" in printed
    assert "5 calls were decided under other settings" in printed
    assert (
        run("compare plain.json strict.json --meta source=console --json")[0]["call_id"] == "tried"
    )


@on_both_databases
def test_a_tried_recording_is_in_no_sample_and_no_figure(history):
    history.save([closed("tried", 3.0, meta={"source": "console", "side": "left"})])
    history.save([closed("source=console", 3.0, meta={"source": "console 2"}), closed("bare", 3.0)])
    assert history.draw_sample(Draw(), "reviewer").population == 2
    assert ids(history, sampled=False) == ["tried"]
    assert sum(day.calls for day in history.overview(2, UTC)) == 2
    assert set(endings(history, PLAIN)) == {"source=console", "bare"}


@on_both_databases
def test_a_pilot_samples_sets_a_budget_and_compares(history, run, tmp_path):
    history.save([closed(f"c{n}", n / 10 - 3, at=DAY_MS + n) for n in range(70)])
    history.save([closed(f"s{n}", 200.0, at=DAY_MS + n) for n in range(3)])
    budget = "calibrate --from-history --calibration plain.json --false-alarms 5% -o ours.json"
    with pytest.raises(RingtrueError, match=r"s2, s1, s0\. Label those that are spoofs"):
        run(budget)
    label(history, s0="spoof", s1="spoof", s2="spoof")
    assert "at most 5% of all calls like these are genuine and reach" in run(budget)
    ours = read_calibration(tmp_path / "ours.json")
    assert ours.thresholds.spoof == pytest.approx(sigmoid(3.9), abs=1e-5)

    [drawn] = run("history sample 65 --until 1970-01-03 --json")
    assert (drawn["size"], drawn["population"]) == (65, 73)
    with pytest.raises(RingtrueError, match="needs 59 sampled calls labelled bonafide"):
        run(f"{budget} --sampled")
    totals = run("compare plain.json ours.json --json")[-1]["totals"]
    assert (totals["sampled"], totals["unfinished_samples"]) == ({}, [1])
    waiting = history.each_summary(CallFilter(sampled=True, label="none"))
    label(history, **{call.call_id: "bonafide" for call in waiting})
    assert run("history samples").split()[-3:] == ["73", "65", "65"]
    assert run(f"{budget} --sampled --json")[0]["guarantee"]["share_of"] == "genuine"

    run(budget)
    history.save([closed("later", 3.0)])
    totals = run("compare plain.json ours.json --json")[-1]["totals"]
    assert (totals["calls"], totals["fitted_on"]) == (74, {"old": 0, "new": 73})
    assert totals["sampled"]["bonafide"]["new"]["spoof"] == 0
    assert "flatters" in run("compare plain.json ours.json")
    assert "flatters" not in run("compare plain.json ours.json --since 1971-01-01")


@on_both_databases
def test_a_whole_calibration_from_the_history_is_one_that_runs(history, run):
    scores = {f"c{n}": n / 15 - 1 + 2 * (n >= 15) for n in range(30)}
    history.save([closed(name, score, windows=2) for name, score in scores.items()])
    label(history, **{name: "spoof" if s > 1 else "bonafide" for name, s in scores.items()})
    assert "no guarantee" in run("calibrate --from-history --calibration plain.json -o ours.json")
    by_label = run("compare plain.json ours.json --json")[-1]["totals"]["by_label"]
    cleared = [side["bonafide"] for side in by_label["bonafide"].values()]
    assert cleared[0] == 0 < cleared[1]
    assert by_label["spoof"]["new"]["bonafide"] == by_label["bonafide"]["new"]["spoof"] == 0


def test_flagged_calls_that_are_labelled_human_are_named_the_worst_first(history, run):
    scores = {f"c{n}": n / 5 - 3 + 2 * (n >= 15) for n in range(30)}
    history.save([closed(name, score, windows=2) for name, score in scores.items()])
    label(history, **{name: "spoof" if s > 1 else "bonafide" for name, s in scores.items()})
    command = "calibrate --from-history --calibration plain.json -o ours.json"
    assert "wrong label" not in run(command)
    label(history, c20="bonafide", c27="bonafide", c23="bonafide")
    assert "can cost most flags: c27, c23, c20." in run(command)
    assert run(f"{command} --json")[0]["accused"] == ["c27", "c23", "c20"]


def test_compare_replays_recordings_too(history, run, tmp_path):
    soundfile.write(tmp_path / "call.wav", speech(4), 8000)
    soundfile.write(tmp_path / "known.wav", prompt("demo-congrats")[0][40_000:72_000], 8000)
    (tmp_path / "known.csv").write_text("path,label\nknown.wav,genuine\n")
    for name, shift in (("low", -50), ("high", 50)):
        write_calibration(calibration(name, spec=SPEC, intercept=shift), tmp_path / f"{name}.json")
    *changes, last = run(
        "compare low.json high.json call.wav known.csv --jobs 1 --cache-dir . --json"
    )
    assert [(c["file"], c["label"], c["old"]["verdict"], c["new"]["verdict"]) for c in changes] == [
        ("known.wav", "bonafide", "bonafide", "spoof"),
        ("call.wav", None, "bonafide", "spoof"),
    ]
    assert last["totals"]["changed"] == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("calibrate", "Give recordings to calibrate on, or --from-history"),
        ("calibrate calls.csv --from-history", "--from-history is for the history's calls"),
        ("calibrate --from-history --since yesterday", "--since"),
        ("calibrate --from-history --channel mulaw", "Drop --channel"),
        ("calibrate --from-history --preset paper", "needs whole calls"),
        ("calibrate --from-history -o calls.sqlite", "is the history itself"),
        ("calibrate --from-history --false-alarms 1%", "needs 299 .* left out: 1 scored by old@1"),
        ("compare plain.json strict.json", "no call to compare. Calls left out: 1 scored by old@1"),
        ("compare plain.json strict.json --channel mulaw", "--channel is for recordings"),
        ("compare plain.json lost.json", "'lost.json' is neither a file nor a calibration"),
        ("compare plain.json strict.json calls.csv --until 2026-01-01", "--until is for the"),
        ("compare plain.json strict.json --history none.sqlite", "There is no history at"),
    ],
)
def test_what_cannot_be_done_is_refused(history, run, line, message):
    history.save([closed("call", 1.0, backbone="old@1")])
    with pytest.raises(RingtrueError, match=message):
        run(line)
