import numpy as np
import pytest

from ringtrue.backbones.protocol import Request
from ringtrue_services.serve.batch_sizes import batch_seconds, merged_seconds, merged_size


@pytest.mark.parametrize(("speed", "seconds"), [(5, 16), (200, 16), (500, 40), (50_000, 64)])
def test_a_faster_replica_is_sent_larger_batches(speed, seconds):
    assert batch_seconds(speed) == seconds


def test_the_slowest_replica_accepts_a_batch_that_was_sized_for_the_fastest():
    window = Request(np.zeros(48_000, np.float32))
    assert merged_size([[window] * 43]) <= merged_seconds(1)
    assert merged_size([[window] * 5, [window]]) == 18


def test_the_quickest_replica_merges_no_more_speech_than_it_is_meant_to():
    second = Request(np.zeros(16_000, np.float32))
    batch = [second] * round(batch_seconds(50_000))
    assert merged_size([batch] * 4) == 4 * len(batch) == merged_seconds(50_000)
