from contourfit._typing import Floats, Reals

def evaluate(
    channels: Floats,
    origin: Reals,
    units: Reals,
    square: Reals,
    linear: Reals,
    constant: float,
    limit: float,
    n_threads: int,
) -> Floats: ...
