import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import regionprops_table

from contourfit.objects import measure

SHARED = [
    *("label", "area", "centroid", "bbox", "equivalent_diameter_area", "axis_major_length"),
    *("axis_minor_length", "intensity_mean", "intensity_min", "intensity_max", "intensity_std"),
]


def blobs(shape):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 2)
    return ndimage.label(ndimage.binary_opening(noise > noise.std()))[0]


@pytest.mark.parametrize("spacing", [(1, 1), (0.5, 2), (3, 1, 0.7)])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_columns_agree_with_scikit_image(spacing, channels):
    labels = blobs((20, 50, 61)[-len(spacing) :])
    image = np.random.default_rng(1).integers(0, 60_000, labels.shape + channels, np.uint16)
    table = measure(labels, image, spacing=spacing)
    table.setdefault("area", table.get("volume"))
    for name, column in regionprops_table(labels, image, SHARED, spacing=spacing).items():
        np.testing.assert_allclose(table[name], column, rtol=1e-9, err_msg=name)


def test_a_ring_in_unequal_pixels_has_its_physical_size():
    rows, cols = np.ogrid[-30:30:0.25, -30:30:0.5]
    radii = np.hypot(rows - 0.1, cols - 0.2)
    table = measure((radii > 10) & (radii < 25), spacing=(0.25, 0.5))
    assert table["perimeter"] == pytest.approx([2 * np.pi * 35], rel=0.01)
    assert table["area"] == pytest.approx([np.pi * 525], rel=0.005)


def test_sparse_labels_keep_their_values_and_the_frame_is_flagged():
    labels = np.zeros((9, 9), np.uint64)
    labels[2:4, 2:4], labels[5:7, 7:] = 2**63, 5
    table = measure(labels, properties=["label", "solidity"])
    assert table["label"].tolist() == [5, 2**63]
    assert table["touches_frame"].tolist() == [True, False]
    assert table["solidity"].tolist() == [1, 1]
    assert table["perimeter"].min() > 5


def test_channels_may_come_first_and_masked_pixels_count_for_nothing():
    image = np.ma.masked_invalid([[[1, 3, np.nan]] * 4, [[10, 10, 99]] * 4])
    table = measure(np.ones((4, 3)), image)
    assert (table["intensity_mean-0"], table["intensity_sum-1"], table["area"]) == (2, 80, 8)


def test_no_objects_give_the_same_columns():
    image = np.ones((4, 5))
    table = measure(0 * image, image)
    assert list(table) == list(measure(image, image))
    assert {len(column) for column in table.values()} == {0}


def test_an_image_of_another_shape_is_refused():
    with pytest.raises(ValueError, match="its mask has shape"):
        measure(np.ones((4, 5)), np.ones((5, 4)))


def test_channels_are_found_on_a_middle_axis():
    image = np.arange(24).reshape(3, 2, 4)
    table = measure(np.ones((3, 4), int), image)
    assert table["intensity_sum-1"] == image[:, 1].sum()


def test_an_object_far_from_the_origin_and_from_zero_loses_no_digits():
    labels = np.zeros((40, 50_000), np.uint8)  # several blocks of rows
    labels[:, -1], labels[7, -9], labels[9, :-2] = 1, 2, 3
    noise = np.random.default_rng(0).normal(size=labels.shape)
    table = measure(labels, 1e9 + noise)
    assert table["axis_minor_length"].tolist() == [0, 0, 0]
    assert table["axis_major_length"][0] == pytest.approx(4 * np.arange(40).std(), rel=1e-12)
    spreads = [noise[labels == label].std() for label in (1, 2, 3)]
    assert table["intensity_std"] == pytest.approx(spreads, rel=1e-6)


def test_given_outlines_may_be_empty_or_of_no_object():
    square = np.array([[0, 0], [3, 0], [3, 3], [0, 3]])
    outlines = [square, np.empty((0, 2)), square / 3, 2 * square], np.array([4, 4, 4, 9])
    table = measure([[4, 7]], outlines=outlines, spacing=(1, 2))
    assert table["perimeter"].tolist() == [24, 0]
    assert measure([[4, 7]], outlines=([], []))["perimeter"].tolist() == [0, 0]
