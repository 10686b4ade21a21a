from contourfit._typing import Floats, Points, Reals

MAX_NEIGHBOURS: int

class KernelSum:
    points: Points
    weights: Reals
    variances: Reals
    cutoff: float
    def __init__(self, points: Points, weights: Reals, variances: Reals, cutoff: float) -> None: ...
    def evaluate(self, points: Points, n_threads: int) -> tuple[Reals, Points]: ...
    def on_grid(self, shape: tuple[int, ...], n_threads: int) -> Floats: ...
    def neighbour_distances(self, k: int, limit: float, n_threads: int) -> Reals: ...

def edge_kernels(
    points: Points, lengths: Reals, bandwidth: float, adapt: bool, n_threads: int
) -> KernelSum: ...
