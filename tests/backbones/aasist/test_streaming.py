from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ringtrue.backbones.aasist.columns import STEP, STEPS, WINDOW
from ringtrue.backbones.protocol import Request

pytestmark = pytest.mark.filterwarnings("error")


def close_to(score):
    return pytest.approx(score, abs=1e-4)


def score_in_turn(backbone, audio, lengths):
    """The last score and all the features, which come back read-only as if from storage."""
    features = ()
    for length in lengths:
        [scored] = backbone.score([Request(audio[:length], features)])
        features += (np.frombuffer(scored.features.tobytes(), np.float32),)
    return scored.score, features


@pytest.mark.parametrize(
    ("name", "length"),
    [
        *(("aasist", length) for length in (1, 243, 611, 5 * 81, 7 * STEP + 1, WINDOW - 1)),
        *(("aasist-l", length) for length in (2, 242, 486, 610, 243 * 262, 243 * 263, 243 * 265)),
    ],
)
def test_awkward_lengths_score_as_in_the_plain_form(streaming, plain, babble, name, length):
    score, _ = score_in_turn(streaming(name), babble, [length // 2 + 1, length])
    [expected] = plain(name).score([Request(babble[:length])])
    assert score == close_to(expected.score)


def test_silence_scores_as_in_the_plain_form(streaming, plain):
    silence = [Request(np.zeros(STEP, np.float32))]
    [scored], [expected] = streaming("aasist").score(silence), plain("aasist").score(silence)
    assert scored.score == close_to(expected.score)


@pytest.mark.parametrize(
    "lengths",
    [STEPS[:8], STEPS[6:8], (STEPS[0], STEPS[7]), (1, 700, 20_001, STEPS[7]), (STEPS[7], STEPS[7])],
    ids=["every step", "late start", "skipped steps", "odd lengths", "repeated"],
)
def test_the_way_to_a_prefix_changes_neither_score_nor_features(streaming, babble, lengths):
    backbone = streaming("aasist")
    [direct] = backbone.score([Request(babble[: STEPS[7]])])
    score, features = score_in_turn(backbone, babble, lengths)
    assert score == close_to(direct.score)
    np.testing.assert_allclose(np.concatenate(features), direct.features, rtol=1e-4, atol=1e-4)


def test_features_stand_in_for_the_audio_they_cover(streaming, babble):
    backbone = streaming("aasist")
    expected, features = score_in_turn(backbone, babble, STEPS[:3])
    muted = babble[: STEPS[2]].copy()
    muted[1_000:5_000] = 0  # heard by neither the seam nor the last column
    with_features, without = backbone.score([Request(muted, features), Request(muted)])
    assert with_features.score == close_to(expected)
    assert without.score != close_to(expected)


def test_features_that_run_past_the_prefix_are_left_unused(streaming, babble):
    backbone = streaming("aasist")
    score, features = score_in_turn(backbone, babble, [STEPS[2], STEPS[0]])
    assert score == close_to(score_in_turn(backbone, babble, [STEPS[0]])[0])
    assert features[-1].size == 0


@pytest.mark.parametrize("most_samples", [6000, 10**6], ids=["as on a CPU", "as on a GPU"])
def test_batch_mates_do_not_move_a_score(streaming, babble, monkeypatch, most_samples):
    backbone = streaming("aasist")
    _, features = score_in_turn(backbone, babble, STEPS[:2])
    requests = [
        Request(babble[: STEPS[2]], features),
        Request(babble[-STEPS[6] :]),
        Request(babble[:1]),
        Request(babble[5_000:50_001]),
        Request(babble[: STEPS[3]], features[:1]),
        Request(np.ones(STEP, np.float32)),
    ]
    alone = [backbone.score([request])[0] for request in requests]
    monkeypatch.setattr(backbone, "_most_samples", most_samples)
    for together, expected in zip(backbone.score(requests), alone, strict=True):
        assert together.score == close_to(expected.score)
        np.testing.assert_allclose(together.features, expected.features, rtol=1e-4, atol=1e-4)


def test_threads_can_share_a_backbone(streaming, babble):
    def last_score(start):
        return score_in_turn(streaming("aasist"), babble[start:], STEPS[:3])[0]

    starts = [0, 9_000, 18_000, 27_000]
    expected = [last_score(start) for start in starts]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(last_score, starts)) == close_to(expected)


def test_an_empty_batch_has_no_scores(streaming):
    assert streaming("aasist").score([]) == []


@pytest.mark.parametrize("length", [0, WINDOW + 1])
def test_a_prefix_that_is_empty_or_overlong_is_refused(streaming, length):
    with pytest.raises(ValueError, match=f"1 to 64600 samples, not {length}"):
        streaming("aasist").score([Request(np.zeros(length, np.float32))])
