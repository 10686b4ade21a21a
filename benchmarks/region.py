"""The region method: accuracy beside tuned peers, other ways to train it, speed and memory."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from skimage.filters import threshold_otsu
from skimage.segmentation import chan_vese

import contourfit as cf
from benchmarks.forest import Forest
from benchmarks.harness import peak_memory, print_table, timed
from benchmarks.region_peers import PEERS, blur_and_threshold, default_chan_vese
from benchmarks.scribbles import scribble
from contourfit.metrics import dice

NUCLEI = ("nuclei-uniform", "low-light", "nuclei-mixed", "nuclei-uneven")
N_RESPLITS = 5
SCRIBBLED = 0.02


def run(data):
    for table in (accuracy, training_size, other_training, speed, scaling):
        table(data)


def pooled(train, test):
    """All images and masks, then the given split and the re-splits, as indices."""
    count, total = len(train.images), len(train.images) + len(test.images)
    orders = [np.random.default_rng(seed).permutation(total) for seed in range(N_RESPLITS)]
    splits = [(order[:count], order[count:]) for order in (np.arange(total), *orders)]
    return train.images + test.images, train.masks + test.masks, splits


def pick(indices, *collections):
    return [[items[i] for i in indices] for items in collections]


def our_scores(images, masks, splits, count=None):
    fits = (cf.ProbabilisticContour().fit(*pick(t[:count], images, masks)) for t, _ in splits)
    return [m.score(*pick(test, images, masks)) for m, (_, test) in zip(fits, splits, strict=True)]


def peer_scores(peer, images, masks, splits):
    score = PEERS[peer](images, masks)
    return score and [score(*split) for split in splits]


def accuracy(data):
    def row(name, sets):
        scores = [our_scores(*pooled(*sets)), *(peer_scores(p, *pooled(*sets)) for p in PEERS)]
        return [name, *(s and f"{s[0]:.4f} ({np.mean(s[1:]):.3f})" for s in scores)]

    print_table(
        "Dice on the test images (mean over five re-splits)",
        ["Set", "contourfit", *PEERS],
        (row(*item) for item in data.whole().items()),
    )


def training_size(data):
    def row(name, sets):
        images, masks, (_, *resplits) = pooled(*sets)
        few = [float(np.mean(our_scores(images, masks, resplits, count))) for count in (1, 3)]
        model, test = cf.ProbabilisticContour().fit(*sets.train), sets.test
        thresholded = [model.likelihood_.cost(x) < 0 for x in test.images]
        alone = np.mean(list(map(dice, test.masks, thresholded, strict=True)))
        shares = np.concatenate([p.ravel() for p in model.predict_proba(test.images)])
        truth = np.concatenate([mask.ravel() > 0 for mask in test.masks])
        errors = np.bincount((shares * 9.999).astype(int), shares - truth)
        gain = f"{model.score(*test) - alone:+.4f}"
        return [name, *few, gain, model.held_out_dice_, float(np.abs(errors).sum() / truth.size)]

    print_table(
        "Fewer images (mean over re-splits); and on the given split, with five",
        [
            "Set",
            "1 image",
            "3 images",
            "Boundary term adds",
            "`held_out_dice_`",
            "Calibration error",
        ],
        (row(*item) for item in data.whole().items()),
    )


def default_chan_vese_score(test):
    return float(
        np.mean(list(map(dice, test.masks, map(default_chan_vese, test.images), strict=True)))
    )


def other_training(data):
    def row(name, train, test):
        def score(masks, **options):
            return cf.ProbabilisticContour(**options).fit(train.images, masks).score(*test)

        rng = np.random.default_rng(0)
        strokes = [
            [scribble(m, SCRIBBLED, rng, inside=i) for m in train.masks] for i in (False, True)
        ]
        gaussian = [
            score(train.masks, likelihood="gaussian", prior=p) for p in ("calibrated", "laplace")
        ]
        return [
            name,
            *map(score, [train.masks, *strokes, None]),
            default_chan_vese_score(test),
            *gaussian,
        ]

    print_table(
        "Dice by what it is trained on, and of the Gaussian likelihood",
        [
            *("Set", "Masks", "Scribbles across outlines", "Scribbles off outlines", "No masks"),
            *("`chan_vese` defaults", "Gaussian, calibrated", "Gaussian, Laplace"),
        ],
        (row(name, *sets) for name, sets in data.whole(NUCLEI).items()),
    )


def speed(data):
    def row(name, train, test):
        # The slowest peers get a million pixels or so; every time is per pixel.
        few = test.images[: max(10**6 // test.masks[0].size, 1)]
        model, fit = timed(partial(cf.ProbabilisticContour().fit, *train), repeats=1)
        forest, forest_fit = timed(partial(Forest(False).fit, *train), repeats=1)
        ours, theirs = (
            per_pixel(m.predict, few, model.ndim_, n) for m, n in ((model, 5), (forest, 1))
        )
        cells = [
            name,
            f"{fit:.2f}",
            f"{forest_fit / fit:.1f}×",
            round(ours),
            f"{theirs / ours:.0f}×",
        ]
        if "nuclei" not in name:
            return [*cells, None, None, None]
        gaussian = cf.ProbabilisticContour(likelihood="gaussian").fit(*train)
        ours = per_pixel(gaussian.predict, few, 2, 5)
        otsu = partial(blur_and_threshold, sigma=1, rule=threshold_otsu)
        peers = [
            per_pixel(partial(on_all_cores, otsu), [x.astype(np.float32) for x in few], 2, 5),
            per_pixel(partial(on_all_cores, chan_vese), [test.images[0][:360, :360]] * 2, 2, 1),
        ]
        return [*cells, f"{ours:.1f}", *(f"{peer / ours:.1f}×" for peer in peers)]

    print_table(
        "Speed on all cores, with the peer's time as a multiple of ours",
        [
            *("Set", "`fit` (s)", "Forest", "`predict` (ns per pixel)", "Forest"),
            *("Gaussian `predict` (ns per pixel)", "Blur + Otsu", "`chan_vese`"),
        ],
        (row(name, *sets) for name, sets in data.whole().items()),
    )


def on_all_cores(function, images):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(function, images))


def per_pixel(predict, images, ndim, repeats):
    seconds = timed(partial(predict, images), repeats=repeats)[1]
    return 1e9 * seconds / sum(np.prod(image.shape[:ndim]) for image in images)


def scaling(_):
    def row(name, model, images):
        time = per_pixel(model.predict, images, model.ndim_, 5)
        pixels = sum(np.prod(image.shape[: model.ndim_]) for image in images)
        memory = 1e6 * peak_memory(partial(model.predict, images)) / pixels
        return [name, round(time), round(memory)]

    def rows():
        images, masks = cf.datasets.frayed_nuclei(5, shape=(512, 512), noise=15)
        model, image = cf.ProbabilisticContour().fit(images, masks), images[0]
        crops = image.reshape(8, 64, 8, 64).swapaxes(1, 2).reshape(-1, 64, 64)
        yield row("1,024 of 64²", model, list(crops) * 16)
        yield row("one 64²", model, [crops[0]])
        yield row("512²", model, [image])
        large = np.tile(image, (8, 8))
        yield row("1,295², strided float64", model, [large.astype(float)[:1295, :2590:2]])
        yield row("4,096², 16-bit", model, [large.astype(np.uint16)])
        volumes, masks = cf.datasets.frayed_nuclei(1, shape=(80, 80, 80), noise=15)
        model = cf.ProbabilisticContour().fit(list(volumes), list(masks))
        yield row("160³", model, [np.tile(volumes[0], (2, 2, 2))])

    print_table(
        "Default `predict` on generated nuclei",
        ["Input", "ns per pixel", "Peak bytes per pixel"],
        rows(),
    )
