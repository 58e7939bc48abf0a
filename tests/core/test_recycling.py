import numpy as np
import pytest
import torch

from dreamland.core.recycling import Recycler

SHAPE = (64, 32, 32)


def test_memory_is_used_again_once_its_array_is_gone():
    recycler = Recycler(np.int32)
    recycler.empty(SHAPE).fill(7)
    decoy = np.zeros(SHAPE, np.int32)  # would take the block, had it been freed
    again = recycler.empty(SHAPE)
    assert (again == 7).all()
    assert not np.shares_memory(again, decoy)


@pytest.mark.parametrize(
    "keep",
    [
        lambda array: array,
        lambda array: array[3, ::2],
        lambda array: array.view(np.uint32),
        memoryview,
        torch.as_tensor,
    ],
)
def test_what_a_user_keeps_is_never_overwritten(keep):
    recycler = Recycler(np.int32)
    kept = []
    for number in range(6):
        array = recycler.empty(SHAPE)
        array.fill(number)
        kept.append(keep(array))
        del array
    assert [np.unique(np.asarray(view)).tolist() for view in kept] == [[number] for number in range(6)]


def test_the_shape_may_change():
    recycler = Recycler(np.float32)
    for shape in (SHAPE, (65, 32, 32), (0, 3), SHAPE):
        array = recycler.empty(shape)
        assert (array.shape, array.dtype) == (shape, np.float32)
        assert array.flags.carray
        del array
