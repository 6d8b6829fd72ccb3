import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from ringtrue.backbones.aasist.columns import (
    COLUMNS,
    REACH,
    STEPS,
    WINDOW,
    final_columns,
    plan_window,
)

lengths = st.integers(1, WINDOW) | st.integers(1, COLUMNS).map(lambda columns: 243 * columns)


def field(column):
    return np.arange(243 * column - 240, 243 * column + 611)


def heard(column, length):
    """Which of the prefix's samples a column sees, with −1 for zero padding."""
    positions = field(column)
    return np.where((positions >= 0) & (positions < WINDOW), positions % length, -1)


def computed(plan):
    return [column for stretch in plan.stretches for column in range(stretch.start, stretch.stop)]


@given(lengths, st.integers(0, COLUMNS))
@example(1, 0)
@example(243 * 262, COLUMNS)
@example(243 * 263, COLUMNS)
@example(WINDOW, COLUMNS)
def test_every_column_comes_from_one_that_sees_the_same_audio(length, cached):
    cached = min(cached, final_columns(length))
    plan = plan_window(length, cached)
    available = [*range(cached), *computed(plan)]

    def around(columns, place):
        """What the fifth block sees from there."""
        near = range(place - REACH, place + REACH + 1)
        return [
            heard(columns[n], length).tobytes() if 0 <= n < len(columns) else None for n in near
        ]

    inputs, window = [available[source] for source in plan.sources], range(COLUMNS)
    assert len(plan.outputs) == COLUMNS
    for column, place in enumerate(plan.outputs):
        found = around(window, place - REACH) if place < cached else around(inputs, place - cached)
        assert found == around(window, column)


@given(lengths)
@example(610)
@example(611)
def test_a_column_is_final_as_soon_as_the_prefix_covers_it(length):
    assert final_columns(length) == sum(field(column)[-1] < length for column in range(COLUMNS))


def test_a_step_computes_twenty_columns():
    plan = plan_window(STEPS[7], cached=final_columns(STEPS[6]))
    assert computed(plan) == [*range(110, 129), 264]
    assert len(plan.sources) == 32
