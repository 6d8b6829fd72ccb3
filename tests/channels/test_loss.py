import numpy as np
import pytest

from ringtrue.channels.loss import lost_packets


def test_losses_are_independent_and_as_frequent_as_asked():
    lost = lost_packets(100_000, 20, np.random.default_rng(0))
    assert lost.mean() == pytest.approx(0.2, abs=0.005)
    assert lost[1:][lost[:-1]].mean() == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize(("percent", "burst"), [(20, 1), (20, 3), (5, 2.5), (80, 4)])
def test_bursts_are_as_long_as_asked_and_the_rate_holds(percent, burst):
    lost = lost_packets(200_000, percent, np.random.default_rng(0), burst)
    bursts = (lost[1:] & ~lost[:-1]).sum()
    assert lost.mean() == pytest.approx(percent / 100, rel=0.04)
    assert lost.sum() / bursts == pytest.approx(burst, rel=0.04)


def test_the_rate_holds_from_the_first_packet():
    rng = np.random.default_rng(0)
    calls = [lost_packets(5, 20, rng, burst=10) for _ in range(5000)]
    np.testing.assert_allclose(np.mean(calls, axis=0), 0.2, atol=0.02)
