from contourfit._typing import Floats, Indices, Labels, Mask, Points

def trace(
    labels: Labels | Mask, cost: Floats | None, n_threads: int
) -> tuple[Points, Indices, Labels]: ...
