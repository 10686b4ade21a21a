"""An output folder that remembers what made each of its files, so that a batch can resume."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from contourfit._atomic import atomic, remove


@dataclass(frozen=True)
class ResultFolder:
    """A stamp is text that stands for the model, the options and the input behind a result."""

    path: Path

    @property
    def records(self) -> Path:
        """The hidden folder of stamps, and of the parts of the table."""
        return self.path / ".contourfit"

    def stamp_of(self, result: Path) -> str:
        """Return the stamp of a result, or "" if it is missing or was made some other way."""
        record = self._record(result)
        return record.read_text() if result.exists() and record.exists() else ""

    @contextmanager
    def writing(self, result: Path, stamp: str) -> Iterator[Path]:
        """Yield a path to write to. However the run ends, no result has another's stamp."""
        with atomic(result) as draft:
            yield draft
            remove(result)
            self._record(result).write_text(stamp)

    def _record(self, result: Path) -> Path:
        return (
            self.records / f"{result.name}.{'part' if result.parent == self.records else 'stamp'}"
        )
