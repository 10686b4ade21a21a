"""Prints a hash of what each part of the compiled core computes, to compare builds and CPUs."""

import hashlib
from pathlib import Path

import numpy as np

import contourfit as cf


def fingerprints(n_threads=None):
    """Return a hash for each of a set of calls that, between them, reach every kernel."""
    rng = np.random.default_rng(0)
    results = {}
    for shape in [(190, 210), (30, 35, 40)]:
        cost, weight = rng.random(shape) - 0.5, rng.random(shape) / 3
        for name, options in {
            "plain": {"boundary_weight": 0.15},
            "spaced": {"boundary_weight": 0.15, "spacing": (1.5, 1, 0.8)[: len(shape)]},
            "weighted": {"boundary_weight": weight},
        }.items():
            found = cf.segment_costs(cost, n_threads=n_threads, **options)
            results[f"{name} costs in {len(shape)}-D"] = [found.field, found.energy, found.gap]

    images, masks = cf.datasets.frayed_nuclei(3, shape=(80, 96))
    for likelihood in ("gaussian", "texture"):
        model = cf.ProbabilisticContour(likelihood=likelihood, n_threads=n_threads)
        found = model.fit(images[:2], masks[:2]).segment(np.tile(images[2], (3, 3)))
        results[likelihood] = [found.field, found.energy, found.labels, *found.contours]

    edges = cf.datasets.star(edges=True).image
    results["density"] = [cf.EdgeDensity(edges).pdf(), cf.EdgeDensity(edges).pdf([[3.5, 40.2]])]
    results["snake"] = cf.segment_edges(edges, n_threads=n_threads).contours
    guitar = cf.datasets.guitar(400).image
    results["gradient"] = cf.NonparametricSnake(n_threads=n_threads).segment(guitar).contours
    boxes = cf.load(Path(__file__).parents[1] / "persistence/format-2/snake-box.model")
    results["box"] = boxes.set_params(n_threads=n_threads).segment(guitar).contours
    return {
        name: hashlib.sha256(b"".join(np.asarray(a).tobytes() for a in arrays)).hexdigest()[:16]
        for name, arrays in results.items()
    }


if __name__ == "__main__":
    cf.show_config()
    for name, digest in fingerprints().items():
        print(f"{name}: {digest}")
