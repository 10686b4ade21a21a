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
    floor: float,
    stiffness: float,
    n_threads: int,
) -> list[tuple[Points, Indices]]: ...
def place(
    points: Points,
    bounds: Indices,
    shape: tuple[int, ...],
    blur: float,
    offset: float,
    spacing: Spacing,
    n_threads: int,
) -> Points: ...
def mean_support(
    samples: KernelSum,
    points: Points,
    bounds: Indices,
    shape: tuple[int, ...],
    floor: float,
    n_threads: int,
) -> float: ...
def free_points(points: Points, bounds: Indices, shape: tuple[int, ...]) -> Points: ...
