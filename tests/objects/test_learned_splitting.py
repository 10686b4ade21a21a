import pickle

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.segmentation import find_boundaries

import contourfit as cf
from contourfit.images.folds import Window
from contourfit.images.image import as_image
from contourfit.metrics import object_score
from contourfit.region.instances import Splitter
from contourfit.region.instances.grid import Grid
from contourfit.region.instances.relief import Relief


def balls(centres, radius, shape, spacing=1):
    """Each pixel within `radius` of a centre, labelled by the nearest."""
    points = np.moveaxis(np.indices(shape), 0, -1) * spacing
    distances, nearest = KDTree(centres).query(points)
    return ((nearest + 1) * (distances < radius)).astype(np.int32)


def scattered(seed, radius=11, shape=(150, 170), spacing=1, apart=1.4):
    """Balls that often overlap, no closer than `apart` radii."""
    centres = []
    for centre in np.random.default_rng(seed).random((60, len(shape))) * shape * spacing:
        if all(np.linalg.norm(centre - other) > apart * radius for other in centres):
            centres.append(centre)
    return balls(centres, radius, shape, spacing)


def photograph(labels, seed=0):
    return (labels > 0) + np.random.default_rng(seed).normal(0, 0.1, labels.shape)


def sure_costs(mask):
    return np.where(mask, -5, 5).astype(np.float32)


def label(splitter, image, mask, spacing=None, **options):
    return splitter.labels(as_image(image, spacing=spacing), mask, sure_costs(mask), **options)


def fit(images, labels, masks, spacing=None):
    windows = [
        Window(as_image(image, spacing=spacing), truth.astype(np.int32), 0, np.zeros((1, 1)))
        for image, truth in zip(images, labels, strict=True)
    ]
    return Splitter.fit(windows, masks, list(map(sure_costs, masks)), 1)


def fit_shapes(truths, annotate=lambda labels: labels, spacing=None):
    return fit(map(photograph, truths), map(annotate, truths), [t > 0 for t in truths], spacing)


def split(splitter, truth, spacing=None, **options):
    return label(splitter, photograph(truth, 1), truth > 0, spacing, **options)


def scribble(labels):
    strokes = np.full_like(labels, -1)
    strokes[::9] = labels[::9]
    return strokes


@pytest.fixture(scope="module")
def splitter():
    return fit_shapes([scattered(seed) for seed in range(3)])


def test_a_bud_stays_on_its_object_though_a_full_size_neighbour_is_parted(splitter):
    whole = balls([[30, 30]], 11, (60, 80))
    for radius, apart, count in [(3.5, 13.5, 1), (11, 19, 2)]:
        mask = whole | balls([[30, 30 + apart]], radius, (60, 80))
        labels = split(splitter, mask)
        assert labels.max() == count
        assert np.array_equal(labels > 0, mask > 0)


@pytest.mark.parametrize(
    "annotate",
    [lambda x: x, lambda x: 255 * (x > 0), scribble, lambda x: scribble(x.clip(0, 1))],
    ids=["labels", "binary", "scribbles", "binary scribbles"],
)
def test_any_annotation_teaches_to_split_at_necks(annotate):
    truth = scattered(9)
    found = split(fit_shapes([scattered(seed) for seed in range(3)], annotate), truth)
    assert object_score(truth, found) > 0.8 > 0.4 > object_score(truth, truth > 0)


def test_balls_in_thick_slices_are_split():
    spacing = (3, 1, 1)
    *train, truth = [scattered(seed, 12, (24, 70, 70), spacing, 1.6) for seed in range(3)]
    assert object_score(truth, split(fit_shapes(train, spacing=spacing), truth, spacing)) > 0.75


def test_a_confluent_sheet_is_split_along_its_dark_seams():
    def sheet(seed):
        cells = scattered(seed, 11, apart=2)
        cells = cells[*ndimage.distance_transform_edt(cells == 0, return_indices=True)[1]]
        return photograph(cells, seed) - 0.5 * find_boundaries(cells), cells, cells > 0

    image, truth, mask = sheet(9)
    splitter = fit(*zip(*map(sheet, range(3)), strict=True))
    assert object_score(truth, label(splitter, image, mask)) > 0.7


def test_objects_that_never_touched_in_training_split_at_clear_necks():
    splitter = fit_shapes([scattered(0, apart=2.5)])
    truth = balls([(40, 30), (45, 52)], 18, (80, 90))
    assert splitter.relief is None
    assert object_score(truth, split(splitter, truth)) >= 0.9


def test_dumbbells_that_are_labelled_as_one_stay_whole():
    centres = [(20 + 40 * i, 20 + 55 * j + k) for i in range(3) for j in range(3) for k in (0, 16)]
    truth = (balls(centres, 11, (120, 170)) + 1) // 2
    assert cf.objects.split_at_necks(truth).max() == 18
    assert object_score(truth, split(fit_shapes([truth]), truth)) == 1


def test_specks_are_debris_unless_seeded_or_usual(splitter):
    truth = balls([(30, 30)], 11, (60, 90))
    truth[50:52, 70:72] = 2
    assert split(splitter, truth).max() == 1
    assert object_score(truth, split(splitter, truth, seeds=np.int32(2) * (truth == 2))) == 1
    specks = scattered(0, apart=2.5)
    for number, (row, col) in enumerate(
        np.argwhere(~ndimage.binary_dilation(specks, None, 5))[::900]
    ):
        specks[row : row + 2, col : col + 2] = 100 + number
    assert split(fit_shapes([specks]), truth).max() == 2


def test_a_small_piece_is_debris_only_if_the_likelihood_doubts_it(splitter):
    mask = balls([(20, 20)], 5, (40, 40)) > 0
    image = as_image(photograph(mask))
    assert splitter.labels(image, mask, sure_costs(mask)).any()
    assert not splitter.labels(image, mask, sure_costs(mask) / 50).any()


def test_labels_ignore_threads_gain_and_transposition(splitter):
    truth = scattered(5)
    image, mask = photograph(truth), truth > 0
    expected = label(splitter, image, mask)
    np.testing.assert_array_equal(label(splitter, image, mask, n_threads=2), expected)
    assert object_score(expected, label(splitter, image * 1e-4 + 1e-4, mask)) == 1
    assert object_score(expected, label(splitter, image.T, mask.T).T) > 0.98
    assert object_score(expected, label(splitter, image[::-1], mask[::-1])[::-1]) > 0.98


@pytest.mark.parametrize(("gain", "pixel"), [(1e30, 1e-7), (1e-30, 1e4)])
def test_fitting_ignores_the_units_of_intensity_and_length(splitter, gain, pixel):
    truths = [scattered(seed) for seed in range(3)]
    scaled = fit([photograph(t) * gain for t in truths], truths, [t > 0 for t in truths], pixel)
    np.testing.assert_allclose(scaled.relief.weights, splitter.relief.weights, atol=0.02)
    assert scaled.neck_ratio == splitter.neck_ratio
    assert scaled.min_evidence == pytest.approx(splitter.min_evidence * pixel**2, rel=0.02)


def test_finer_pixels_give_the_same_objects(splitter):
    truth = scattered(5, shape=(600, 680), spacing=0.25)
    assert object_score(truth, split(splitter, truth, spacing=0.25)) > 0.8


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (2, 3), (37, 1)])
@pytest.mark.parametrize("spacing", [0.01, 1, 100])
def test_blank_and_full_frames_of_odd_shapes(splitter, shape, spacing):
    image = np.zeros(shape)
    assert not label(splitter, image, image > 0, spacing).any()
    assert np.ptp(label(splitter, image, image == 0, spacing)) == 0


@pytest.mark.parametrize("shape", [(64, 50), (65, 51)])
def test_the_coarse_grid_keeps_a_ramp_in_place(shape):
    grid = Grid(as_image(np.zeros(shape), spacing=(1, 2)), 60.0, 1)
    ramp = np.add.outer(*map(np.arange, shape)).astype(np.float32)
    inner = (slice(12, -12),) * 2
    np.testing.assert_allclose(grid.refine(grid.coarsen(ramp))[inner], ramp[inner], rtol=1e-5)
    assert grid.subsample(ramp).shape == grid.coarsen(ramp).shape


def test_a_result_is_lazy_picklable_and_independent_of_the_callers_arrays():
    truths = [scattered(seed) for seed in range(3)]
    model = cf.ProbabilisticContour(likelihood="gaussian").fit(
        list(map(photograph, truths)), truths
    )
    truth = scattered(9)
    image = photograph(truth).astype(np.float32)
    expected = model.predict_labels(image)
    result = model.segment(image)
    image[:] = np.random.default_rng(0).random(image.shape)
    assert "labels" not in vars(result)
    result = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(result.labels, expected)
    assert object_score(truth, expected) > 0.75
    filled = cf.objects.fill_contours(result.contours, result.contour_labels, image.shape)
    np.testing.assert_array_equal(filled, expected)
    assert len(result.measure()["perimeter"]) == expected.max()


@pytest.mark.parametrize("shape", [(9, 17), (20, 18), (30, 53), (7, 9, 40)])
def test_the_relief_is_the_formula_that_its_features_describe(shape):
    rng, radius = np.random.default_rng(0), 9.0
    grey, cost, blobs = ndimage.gaussian_filter(rng.normal(size=(3, *shape)), 1, axes=(1, -1))
    mask, weights = blobs > -0.1, np.r_[0.5, rng.normal(0, 0.05, 22)].astype(np.float32)

    def blur(plane, sigma):
        return ndimage.gaussian_filter(plane.astype(float), sigma, mode="nearest", truncate=3.5)

    def local_shape(plane, scale):
        def moved(step):
            return ndimage.shift(plane, -step, order=0, mode="nearest")

        axes = np.eye(len(shape))
        slopes = [(moved(a) - moved(-a)) / 2 for a in axes]
        hessian = np.array([
            [(moved(a + b) - moved(a - b) - moved(b - a) + moved(-a - b)) / 4 for b in axes]
            for a in axes
        ])  # fmt: skip
        for k, a in enumerate(axes):
            hessian[k, k] = moved(a) + moved(-a) - 2 * plane
        trace = np.trace(hessian)
        uneven = np.sqrt(np.maximum((hessian**2).sum((0, 1)) - trace**2 / len(shape), 0))
        return np.array(
            [np.linalg.norm(slopes, axis=0) * scale, trace * scale**2, uneven * scale**2]
        )

    depth = np.minimum(ndimage.distance_transform_edt(mask) / radius, 2)
    shade = blur(grey, radius / 20)
    low, high = (
        f(shade, 19, mode="nearest") for f in (ndimage.minimum_filter, ndimage.maximum_filter)
    )
    features = [np.ones(shape), depth, np.sqrt(depth)]
    for plane, share in [
        (mask, 1 / 6),
        (mask, 2 / 5),
        (grey, 1 / 20),
        (grey, 1 / 8),
        (cost, 1 / 8),
    ]:
        zero, contrast = (low, high - low + 1e-4 * abs(high)) if plane is grey else (0, 1)
        smooth = blur(plane, share * radius)
        features += [(smooth - zero) / contrast, *local_shape(smooth, share * radius) / contrast]
    expected = blur(depth * np.tensordot(weights, features, 1).clip(0.05, 1), radius / 9)

    relief = Relief(radius, 0.0, np.ones(1, np.float32), weights)
    found = relief.height(as_image(grey), mask, cost.astype(np.float32), 2)
    np.testing.assert_allclose(found, expected, atol=1e-4)
