import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import RidgeClassifier

import contourfit as cf
from contourfit import likelihoods
from contourfit.images.image import as_image


def scene(shape, channels=(), seed=0):
    rng = np.random.default_rng(seed)
    offsets = [np.arange(n) / n - rng.uniform(0.4, 0.6) for n in shape]
    mask = sum(axis**2 for axis in np.ix_(*offsets)) < 0.3**2
    mean = (10 + 20 * mask)[(..., *[None] * len(channels))]
    return rng.poisson(mean, shape + channels).astype(np.float32), mask


class NearerMean:
    def fit(self, images, masks):
        self.means = [images[0][masks[0] == value].mean(axis=0) for value in (0, 1)]

    def cost(self, image):
        costs = (image - self.means[1]) ** 2 - (image - self.means[0]) ** 2
        return costs.sum(axis=-1) if np.ndim(self.means[0]) else costs


@pytest.mark.parametrize(
    "likelihood",
    [
        *("texture", "gaussian", "chan-vese", "poisson-gaussian", "gamma", "histogram"),
        likelihoods.Classifier(RandomForestClassifier(5), n_samples=1000),
        RidgeClassifier(),
        NearerMean(),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("shape", "channels", "spacing"), [((50, 60), (), None), ((12, 30, 28), (2,), (2.5, 1, 1))]
)
def test_every_likelihood_segments(likelihood, shape, channels, spacing):
    (image, mask), (new, truth) = (scene(shape, channels, seed) for seed in (0, 1))
    model = cf.ProbabilisticContour(likelihood=likelihood, spacing=spacing).fit([image], [mask])
    assert model.score([new], [truth]) > 0.95
    assert np.mean((model.likelihood_.cost(new) < 0) == truth) > 0.95


@pytest.mark.parametrize("equal", [False, True])
def test_gaussian_cost_is_the_log_ratio_of_densities(equal):
    image, mask = scene((40, 40), (3,))
    image[..., 1] += image[..., 0]
    classes = [image[~mask].astype(float), image[mask].astype(float)]
    covariances = [np.cov(values.T, bias=True) for values in classes]
    if equal:
        covariances = [np.average(covariances, axis=0, weights=list(map(len, classes)))] * 2
    background, objects = (
        stats.multivariate_normal(values.mean(axis=0), covariance).logpdf(image)
        for values, covariance in zip(classes, covariances, strict=True)
    )
    halves = [image[:15], image[15:]], [mask[:15], mask[15:]]
    cost = likelihoods.Gaussian(equal_variance=equal).fit(*halves).cost(image)
    np.testing.assert_allclose(cost, background - objects, rtol=1e-3, atol=1e-3)


def test_poisson_gaussian_recovers_the_camera():
    counts, mask = scene((400, 400))
    image = 3 * counts + np.random.default_rng(1).normal(100, 4, counts.shape)
    model = likelihoods.PoissonGaussian().fit([image], [mask])
    assert model.gain_[0] == pytest.approx(3, rel=0.05)
    assert model.shift_[0] == pytest.approx(4**2 / 3 - 100, abs=3)


def test_poisson_gaussian_costs_are_those_of_shifted_counts():
    image, mask = scene((60, 70), (2,))
    model = likelihoods.PoissonGaussian().fit([image], [mask])
    counts = (image + model.shift_) / model.gain_
    background, objects = (
        (counts * np.log(rate) - rate).sum(axis=-1)
        for rate in (model.means_ + model.shift_) / model.gain_
    )
    np.testing.assert_allclose(model.cost(image), background - objects, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "tolerance"), [(likelihoods.Gamma(), 0.1), (likelihoods.Histogram(), 0.3)]
)
def test_speckle_costs_match_the_true_densities(model, tolerance):
    mask = scene((300, 300))[1]
    image = np.random.default_rng(0).gamma(3, 1 + mask)
    values = np.linspace(2, 8, 20)[None]
    expected = stats.gamma(3).logpdf(values) - stats.gamma(3, scale=2).logpdf(values)
    np.testing.assert_allclose(
        clone(model).fit([image], [mask]).cost(values), expected, atol=tolerance
    )


def test_gamma_refuses_negative_values():
    image, mask = scene((20, 20))
    with pytest.raises(ValueError, match=r"image 0 .* never negative"):
        likelihoods.Gamma().fit([image - 15], [mask])


def test_a_users_bad_costs_are_named():
    class Broken(NearerMean):
        def cost(self, image):
            return image * np.nan

    with pytest.raises(ValueError, match=r"Broken gave for image 0 holds NaN"):
        cf.ProbabilisticContour(likelihood=Broken()).fit(*zip(scene((20, 20)), strict=True))


def test_a_tile_with_its_margin_has_the_whole_images_costs():
    model = likelihoods.Texture(position=True).fit(*scene((64, 64)))
    image = as_image(scene((300, 333), seed=1)[0])
    margin, start = model.margin()[0], 5 * model.period()[0]
    tile = model.image_cost(image.crop((slice(start, 290), slice(start, None))), 1)
    whole = model.image_cost(image, 1)[start:290, start:]
    np.testing.assert_allclose(
        tile[margin:-margin, margin:], whole[margin:-margin, margin:], atol=1e-3
    )


@pytest.mark.parametrize("model", [likelihoods.Gamma(), likelihoods.Histogram()])
def test_pointwise_costs_of_a_large_image_are_those_of_its_parts(model):
    image, mask = scene((60, 70), (2,))
    part = model.fit([np.abs(image)], [mask]).cost(np.abs(image))
    large = np.tile(np.abs(image), (7, 9, 1))
    np.testing.assert_array_equal(model.cost(large), np.tile(part, (7, 9)))
