"""Telling a binary edge map from a continuous one."""

import numpy as np
import pytest

from contourfit.images.image import as_image
from contourfit.snake.planes import binary_marks

SHAPES = [(1, 1), (3, 31), (40, 64), (701, 533)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
def test_marks_are_the_pixels_that_are_not_zero(shape, share):
    edges = np.random.default_rng(0).random(shape) < share
    assert np.array_equal(binary_marks(as_image(255 * edges), 3), np.argwhere(edges))


@pytest.mark.parametrize("shape", SHAPES[1:])
@pytest.mark.parametrize("other", [-1, 0.5, 2])
@pytest.mark.parametrize("where", [0, -1])
def test_one_other_value_makes_a_map_continuous(shape, other, where):
    edges = np.zeros(shape)
    edges[1], edges[where, where] = 1, other
    assert binary_marks(as_image(edges), 3) is None
