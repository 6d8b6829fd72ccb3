from importlib.metadata import distribution

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from recipes import vad as recipe
from ringtrue.audio.pcm import to_floats
from ringtrue.audio.resample import resample
from ringtrue.audio.vad import GRAPH, Vad, VadRequest, run_vad
from ringtrue.onnx_runtime import open_session
from tests.support.data import needs_prompts
from tests.support.engine import speech

pytestmark = needs_prompts


@pytest.fixture(scope="module")
def frames():
    return resample(speech(13), 8000)[: 400 * 512].reshape(-1, 512)


def heard(pieces, mates=()):
    vad, probabilities = Vad(), []
    for piece in pieces:
        request = VadRequest(vad, piece)
        run_vad([*(VadRequest(Vad(), mate) for mate in mates), request])
        probabilities += request.probabilities
    return probabilities


def test_it_is_the_published_network(frames):
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    audio, blank = np.pad(to_floats(frames.ravel()), (64, 0)), np.zeros((1, 1, 128), np.float32)
    given = {"input": sliding_window_view(audio, 576)[::512].copy(), "h": blank, "c": blank}
    [expected] = open_session(str(path)).run(["speech_probs"], given)
    assert min(expected) < 0.1 < 0.99 < max(expected)
    np.testing.assert_allclose(heard([frames]), expected, atol=1e-4)


def test_neither_the_cuts_nor_the_batch_mates_move_a_probability_by_a_bit(frames):
    mates = [*np.split(frames[::-1][:28], 7), frames[:3], np.full((4, 512), 32_767, np.int16)]
    whole = heard([frames])
    assert heard(np.split(frames, 100), mates) == whole
    assert heard(np.split(frames, [1, 3, 70])) == whole


def test_no_size_of_batch_or_place_in_it_moves_a_calls_state_by_a_bit(frames):
    def answers(pieces):
        requests = [VadRequest(Vad(), piece) for piece in pieces]
        run_vad(requests)
        return [(r.probabilities, r.vad.hidden.tobytes(), r.vad.cell.tobytes()) for r in requests]

    for length in (1, 4):
        pieces = frames.reshape(-1, length, 512)[:70]
        alone = [answers([piece])[0] for piece in pieces]
        for count in range(2, len(pieces) + 1):
            assert answers(pieces[:count]) == alone[:count]


def test_the_shipped_graph_is_what_its_recipe_builds():
    """After a change to the recipe, `make graphs` writes it again."""
    assert GRAPH.read_bytes() == recipe.build().SerializeToString()
