from contourfit._typing import Floats, Reals

class Quadratic:
    def __init__(
        self,
        origin: Reals,
        units: Reals,
        square: Reals,
        linear: Reals,
        constant: float,
        limit: float,
    ) -> None: ...
    def evaluate(self, planes: Floats, n_threads: int) -> Floats: ...
