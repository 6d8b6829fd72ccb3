import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ringtrue.decision.rule import Rule
from ringtrue.decision.trajectory import Step
from ringtrue.study.holdout import replay
from tests.support.engine import SPEC, Scripted, detector, play


def restated(scores, theta, k, min_seconds):
    """The rule in ten lines: the verdict, and the prefix length that it came at."""
    steps = [(n, 1 / (1 + math.exp(-score))) for n, score in zip(SPEC.steps, scores, strict=True)]
    steps = [(n, p) for n, p in steps if n / 16_000 >= min_seconds]
    for end in range(k, len(steps) + 1):
        last = [p for _, p in steps[end - k : end]]
        if all(p >= theta for p in last):
            return "spoof", steps[end - 1]
        if all(p <= 1 - theta for p in last):
            return "bonafide", steps[end - 1]
    return "deferred", steps[-1]


@settings(max_examples=300)
@given(
    scores=st.lists(st.integers(-16, 16).map(lambda n: n / 4), min_size=17, max_size=17),
    theta=st.sampled_from([0.6, 0.8, 0.9, 0.97]),
    k=st.integers(1, 4),
    min_seconds=st.sampled_from([0, 0.243, 1.5, 3]),
)
def test_the_engine_agrees_with_a_restatement_of_the_rule(scores, theta, k, min_seconds):
    verdict, (samples, p_spoof) = restated(scores, theta, k, min_seconds)
    deciding = detector("paper", theta=theta, k=k, min_speech_seconds=min_seconds)
    backbone = Scripted(lambda prefix: scores[SPEC.steps.index(len(prefix))])

    closed = play(np.zeros(70_000, np.int16), backbone, deciding, rate=16_000, cuts=[]).events[-1]

    assert closed.verdict == verdict
    assert closed.speech_seconds == round(samples / 16_000, 3)
    assert closed.p_spoof == pytest.approx(p_spoof)
    assert closed.leaning == ("spoof" if p_spoof >= 0.5 else "bonafide")
    steps = list(map(Step, SPEC.steps, scores))
    assert replay(steps, deciding.default, deciding.rule) == verdict


def test_a_prior_moves_the_probability_by_bayes_rule():
    assert Rule(prior=0.1).p_spoof(math.log(9)) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("prior", "log_odds", "side"),
    [(0.01, 0, None), (0.99, 0, None), (0.01, 3, None), (0.01, 7, "spoof"), (0.01, -3, "bonafide")],
)
def test_a_prior_withholds_verdicts_and_makes_none(prior, log_odds, side):
    assert Rule(prior=prior).side(log_odds) == side
