from pathlib import Path

import numpy as np
import pytest

from ringtrue.decision.calibration_files import read_calibration
from ringtrue.decision.presets import Gate
from ringtrue.decision.rule import Rule
from ringtrue.decision.trajectory import Step
from ringtrue.study.datasets import Clip, load_dataset
from ringtrue.study.holdout import cross_validate
from ringtrue.study.joining import LabelledCall, joined
from ringtrue.study.platt import fit_steps
from ringtrue.study.survey import Surveyed
from ringtrue.study.trials import Trial
from tests.support.commands import json_lines, refusal
from tests.support.data import AUDIO, needs_corpus
from tests.support.engine import SPEC, calibration


def clip(name, spoof, speaker=None, attack=None, samples=30_000):
    return Surveyed(Clip(Path(name), spoof, speaker, attack), name, samples)


def trials(spoof, scores, steps=17):
    return [
        Trial(
            LabelledCall((clip(f"{spoof}-{steps}-{index}", spoof),)),
            "clean",
            tuple(Step(samples, float(score)) for samples in SPEC.steps[:steps]),
        )
        for index, score in enumerate(scores)
    ]


class TestPlatt:
    def test_it_finds_the_true_odds_for_equal_priors_from_unequal_counts(self):
        # Unit normals at -1 and +1 have log-odds of exactly twice the score.
        random = np.random.default_rng(0)
        data = trials(False, random.normal(-1, 1, 1000), 1) + trials(
            True, random.normal(1, 1, 9000), 1
        )
        [step] = fit_steps(data, SPEC.steps, Gate.SPEECH)
        assert (step.slope, step.intercept) == pytest.approx((2, 0), abs=0.15)

    def test_few_calls_without_an_error_do_not_make_it_certain(self):
        data = trials(False, [-5] * 10) + trials(True, [5] * 10)
        step = fit_steps(data, SPEC.steps, Gate.SPEECH)[0]
        assert step.log_odds(500) == pytest.approx(np.log(11), abs=1e-3)

    def test_scores_that_run_backwards_are_no_evidence(self):
        data = trials(False, [5] * 10) + trials(True, [-5] * 10)
        assert fit_steps(data, SPEC.steps, Gate.SPEECH)[0].log_odds(5) == 0

    def test_a_step_is_fitted_only_on_speech_that_reaches_it_except_in_the_paper(self):
        data = (
            trials(False, range(12), 9) + trials(False, range(20), 4) + trials(True, range(5, 20))
        )
        gated = fit_steps(data, SPEC.steps, Gate.SPEECH)
        assert [step.bonafide_calls for step in gated] == [32] * 4 + [12] * 5
        assert [step.bonafide_calls for step in fit_steps(data, SPEC.steps, Gate.NONE)] == [32] * 17


def test_a_held_out_call_cannot_vouch_for_itself():
    # Fitted on all of these, P would reach 14 in 15, past 0.93. Without one fold it cannot.
    data = trials(False, [-5] * 13) + trials(True, [5] * 13)
    for theta, decided in ((0.9, 13), (0.93, 0)):
        rows = cross_validate(data, calibration(), Rule(theta=theta))
        assert [row.verdicts[row.label] for row in rows] == [decided, decided]


def test_only_one_speakers_clips_of_one_label_and_attack_are_joined():
    clips = [clip(f"a{n}", False, "ann") for n in range(4)] + [
        clip("b", True, "ann", "A01"),
        clip("c", True, "ann", "A02"),
        clip("d", False, "bob"),
        clip("e", False),
        clip("f", False),
    ]
    calls = [[part.digest for part in call.parts] for call in joined(clips, SPEC.window)]
    assert calls == [["a0", "a1", "a2"], ["a3"], ["b"], ["c"], ["d"], ["e"], ["f"]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Shared, so that later tests find the scores cached."""
    return tmp_path_factory.mktemp("calibrate")


@needs_corpus
class TestCommand:
    def listing(self, folder, count, labels=("bonafide", "spoof")):
        clips = load_dataset(AUDIO / "LA/ASVspoof2019_LA_train")
        rows = ["path,label", "missing.flac,spoof"]
        for spoof, label in enumerate(labels):
            own = [each.path for each in clips if each.spoof == spoof]
            longest = sorted(own, key=lambda path: -path.stat().st_size)[:count]
            rows += [f"{path},{label}" for path in longest]
        (folder / "calls.csv").write_text("\n".join(rows))
        flags = ("--backbone", "aasist-l", "--cache-dir", folder, "--output", folder / "trunk.json")
        return "calibrate", folder / "calls.csv", "--channel", "g711", *flags

    def test_what_it_writes_is_what_detect_then_uses(self, folder):
        [summary] = json_lines(*self.listing(folder, 14))
        written = read_calibration(folder / "trunk.json")
        assert (written.name, written.gate) == ("trunk", Gate.SPEECH)
        assert written.fitted_on.model_dump() == {
            "data": ("calls.csv",),
            "channels": ("mulaw",),
            "clips": 28,
            "calls": 28,
        }
        assert summary["unreadable"] == [str(folder / "missing.flac")]
        assert [sum(row["verdicts"].values()) for row in summary["held_out"]] == [14, 14]
        voice = AUDIO / "modern/ami-001.flac"
        [line] = json_lines(
            "detect", voice, "--backbone", "aasist-l", "--calibration", summary["file"]
        )
        assert line["calibration"] == summary["calibration"]

    def test_swapped_labels_are_refused(self, folder):
        assert "not swapped" in refusal(*self.listing(folder, 14, ("spoof", "bonafide")))

    def test_too_few_recordings_are_refused(self, folder):
        assert "3 bona fide and 3 spoof calls" in refusal(*self.listing(folder, 3))
