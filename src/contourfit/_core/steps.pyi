from contourfit._core.density import KernelSum
from contourfit._typing import Indices, Points, Spacing

def approach(
    ridges: KernelSum,
    points: Points,
    bounds: Indices,
    closed: bool,
    fixed_ends: bool,
    shape: tuple[int, ...],
    n_threads: int,
) -> tuple[Points, Indices, float]: ...
def settle(
    samples: KernelSum,
    points: Points,
    bounds: Indices,
    closed: bool,
    fixed_ends: bool,
    shape: tuple[int, ...],
    spacing: Spacing,
    floor: float,
    stiffness: float,
    blur: float,
    offset: float,
    n_steps: int,
    n_threads: int,
) -> tuple[list[tuple[Points, Indices]], Points]: ...
def mean_support(
    samples: KernelSum,
    points: Points,
    bounds: Indices,
    shape: tuple[int, ...],
    floor: float,
    n_threads: int,
) -> float: ...
def free_points(
    points: Points, bounds: Indices, shape: tuple[int, ...], n_threads: int
) -> Points: ...
