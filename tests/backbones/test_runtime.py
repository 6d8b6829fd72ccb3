import numpy as np
import pytest
import torch

from ringtrue.backbones.runtime import flushes_denormals, inference, map_batched, to_device, to_host


@pytest.mark.parametrize("flushing", [False, True])
def test_inference_leaves_the_thread_as_it_found_it_even_after_an_error(flushing):
    if not torch.set_flush_denormal(flushing):
        pytest.skip("this CPU cannot flush denormals")
    inside = []

    @inference()
    def fail():
        inside.extend([flushes_denormals(), torch.is_inference_mode_enabled()])
        raise ZeroDivisionError

    try:
        with pytest.raises(ZeroDivisionError):
            fail()
        assert inside == [True, True]
        assert flushes_denormals() == flushing
        assert not torch.is_inference_mode_enabled()
    finally:
        torch.set_flush_denormal(False)


def test_equal_shapes_share_batches_and_outputs_keep_their_order():
    batches = []

    def negate(batch):
        batches.append(tuple(batch.shape))
        return -batch

    inputs = [torch.full([length], index) for index, length in enumerate([4, 5, 4, 4, 5])]
    outputs = map_batched(negate, inputs, most_values=10)
    assert [output.tolist() for output in outputs] == [(-each).tolist() for each in inputs]
    assert sorted(batches) == [(1, 4), (2, 4), (2, 5)]


def test_arrays_keep_their_shapes_through_one_transfer():
    arrays = [np.ones(shape, np.float32) for shape in ((2, 3), (0, 4), (5,))]
    assert [each.shape for each in to_device(arrays, torch.device("meta"))] == [
        (2, 3),
        (0, 4),
        (5,),
    ]
    back = to_host([n * each for n, each in enumerate(to_device(arrays, torch.device("cpu")))])
    assert [each.tolist() for each in back] == [[0] * 6, [], [2] * 5]
