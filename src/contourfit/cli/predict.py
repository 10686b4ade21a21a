"""`contourfit predict`: from image files to a folder of results."""

import hashlib
import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from contourfit._core.threads import thread_count
from contourfit._typing import Labels
from contourfit.cli.console import notify, run_batch
from contourfit.cli.model import FileModel
from contourfit.files.names import list_images, result_names
from contourfit.files.outlines import write_geojson, write_rois
from contourfit.files.reading import ReadOptions, as_grey, blaming, mask_invalid, read_image
from contourfit.files.results import ResultFolder
from contourfit.files.scan import PIXEL, Scan, has_dask_extra, require_dask_extra
from contourfit.files.table import join_tables, write_table
from contourfit.files.tiff import write_tiff
from contourfit.objects import measure
from contourfit.tiling import MOST_PIXELS_AT_ONCE, is_lazy

#: What follows an image's name, for each kind of result.
ENDINGS = {
    "tiff": ".tif",
    "nifti": ".nii.gz",
    "zarr": ".ome.zarr",
    "csv": ".csv",
    "rois": ".rois.zip",
    "geojson": ".geojson",
    "overlays": ".overlay.png",
}
_TABLE = "objects.csv"


@dataclass(frozen=True)
class Job:
    """One image file, and the results that it still needs."""

    source: Path
    results: dict[str, Path]  #: by kind
    stamp: str


@dataclass(frozen=True)
class Predictor:
    """What all jobs of a batch share. It pickles, and jobs do not depend on each other."""

    model: FileModel
    options: ReadOptions
    folder: ResultFolder

    def __call__(self, job: Job, n_threads: int) -> Job | None:
        """Do a job, or hand it back if it is so large that it should have all cores to itself."""
        with blaming(job.source):
            scan = self._read(job)
            if is_lazy(scan.values):
                return job
            self._process(job, scan, n_threads)
        return None

    def do_large(self, job: Job, n_threads: int) -> None:
        from contourfit.cli.large import predict_large

        ((kind, path),) = job.results.items()
        with blaming(job.source), self.folder.writing(path, job.stamp) as draft:
            scan = self._read(job)
            predict_large(self.model, scan, job.source, self.options, kind, draft, n_threads)

    def _read(self, job: Job) -> Scan:
        estimator, most = self.model.estimator, math.inf
        if self.model.can_tile and job.results.keys() <= {"tiff", "zarr"} and has_dask_extra():
            most = MOST_PIXELS_AT_ONCE[estimator.ndim_] * estimator.n_channels_
        stack = self.model.stack_meaning(self.options)
        return read_image(job.source, self.options, stack=stack, lazy_above=most)

    def _process(self, job: Job, scan: Scan, n_threads: int) -> None:
        kinds = job.results.keys()
        outlined = len(scan.spacing) == 2 and kinds & {"csv", "rois", "geojson"}
        shown = as_grey(scan).frames if kinds & {"csv", "overlays"} else scan.frames
        labels = np.empty(scan.frames.shape[: 1 + len(scan.spacing)], np.int32)
        spacing = None if scan.unit == PIXEL else scan.spacing
        outlines, tables, overlay = [], [], b""
        for frame, result in enumerate(
            self.model.segment(scan, job.source, self.options, n_threads)
        ):
            labels[frame] = result.labels
            if outlined:
                outlines.append((result.contours, result.contour_labels))
            if "csv" in kinds:
                traced = outlines[frame] if outlined else None
                image = mask_invalid(shown[frame])
                tables.append(measure(result.labels, image, spacing=spacing, outlines=traced))
            if "overlays" in kinds and frame == 0:
                from contourfit.files.overlays import outlines_png  # Matplotlib loads slowly

                overlay = outlines_png(mask_invalid(shown[frame]), result)
        for kind, path in job.results.items():
            with self.folder.writing(path, job.stamp) as draft:
                match kind:
                    case "csv":
                        write_table(draft, job.source.name, scan.unit, tables)
                    case "rois":
                        write_rois(draft, outlines)
                    case "geojson":
                        write_geojson(draft, outlines)
                    case "overlays":
                        draft.write_bytes(overlay)
                    case _:
                        _write_labels(draft, kind, labels if "T" in scan.axes else labels[0], scan)


def predict_files(
    model_path: Path,
    images: Sequence[Path],
    output: Path,
    options: ReadOptions,
    kinds: Sequence[str],
    *,
    resume: bool,
    overwrite: bool,
    n_threads: int | None,
    scheduler: str | None,
) -> int:
    """Write the `kinds` of result, of which the first is the label image. Count the failures."""
    if "zarr" in kinds or scheduler:
        require_dask_extra("--scheduler" if scheduler else "writing Zarr")
    if scheduler:  # workers have working folders of their own
        images, output = [path.absolute() for path in images], output.absolute()
    model, folder = FileModel.load(model_path), ResultFolder(output)
    if model.estimator.ndim_ == 3 and {"rois", "geojson"} & set(kinds):
        raise ValueError("--rois and --geojson hold 2-D outlines, but this model is 3-D")
    sources = list_images(images, notify)
    _check_apart(sources, output)
    settings = hashlib.sha256(model_path.read_bytes() + repr(options).encode()).hexdigest()
    jobs = [
        _plan(source, name, kinds, folder, settings)
        for source, name in result_names(sources).items()
    ]
    table = Job(output, {"csv": output / _TABLE} if "csv" in kinds else {}, settings)
    if resume:
        jobs = [job for job in (_remainder(job, folder) for job in jobs) if job.results]
    if not overwrite:
        _check_free([*jobs, _remainder(table, folder) if resume else table], folder, resume)

    folder.records.mkdir(parents=True, exist_ok=True)
    failures = _run(Predictor(model, options, folder), jobs, n_threads, scheduler)
    if table.results:
        with folder.writing(output / _TABLE, settings) as draft:
            join_tables(draft, _table_parts(folder, ENDINGS[kinds[0]], settings))
    notify(
        f"{len(jobs) - len(failures)} segmented, {len(sources) - len(jobs)} done earlier, "
        f"{len(failures)} failed. The results are in {output}"
    )
    return len(failures)


def _run(
    predictor: Predictor, jobs: Sequence[Job], n_threads: int | None, scheduler: str | None
) -> list[str]:
    """Share out the small files, then the tiles of each large one. Return the failures."""
    with ExitStack() as connection:
        if scheduler:
            from contourfit.cli.cluster import connect, run_on_cluster

            client = connection.enter_context(connect(scheduler))
            left, failures = run_on_cluster(client, "Segmenting", predictor, jobs)
        else:
            left, failures = run_batch("Segmenting", predictor, jobs, n_threads)
        if large := [job for job in left if job]:
            cores = thread_count(n_threads)
            failures += run_batch(
                "In tiles", lambda job, _: predictor.do_large(job, cores), large, 1
            )[1]
    return failures


def _write_labels(path: Path, kind: str, labels: Labels, like: Scan) -> None:
    if kind == "tiff":
        write_tiff(path, labels, like)
    elif kind == "zarr":
        from contourfit.files.ome_zarr import write_zarr  # which needs Dask

        write_zarr(path, labels, like)
    else:
        from contourfit.files.nifti import write_nifti  # NiBabel loads slowly

        write_nifti(path, labels, like)


def _check_apart(sources: Sequence[Path], output: Path) -> None:
    """Results among the inputs could replace them, or be taken for images by the next run."""
    homes = {path.parent for source in sources for path in (source, source.resolve())}
    if output.exists() and any(home.exists() and home.samefile(output) for home in homes):
        raise ValueError(
            f"{output} holds input images; choose another, such as {output / 'labels'}"
        )
    for home in homes:
        for outer in (home.resolve(), *home.resolve().parents):
            if outer.suffix == ".zarr" and outer.parent == output.resolve():
                raise ValueError(f"{outer} holds input images, and a result could replace it")


def _plan(
    source: Path, name: str, kinds: Sequence[str], folder: ResultFolder, settings: str
) -> Job:
    results = {
        kind: (folder.records if kind == "csv" else folder.path) / (name + ENDINGS[kind])
        for kind in kinds
    }
    if not source.exists():  # a broken link, which will fail like any unreadable file
        return Job(source, results, settings)
    # Changing a chunk of a Zarr image leaves no trace on its directory.
    files = [path.stat() for path in (source, *source.rglob("*"))]
    size, changed = sum(file.st_size for file in files), max(file.st_mtime_ns for file in files)
    return Job(source, results, f"{settings} {size} {changed}")


def _remainder(job: Job, folder: ResultFolder) -> Job:
    missing = {
        kind: path for kind, path in job.results.items() if folder.stamp_of(path) != job.stamp
    }
    return Job(job.source, missing, job.stamp)


def _check_free(jobs: Sequence[Job], folder: ResultFolder, resume: bool) -> None:
    paths = (path for job in jobs for path in job.results.values())
    taken = [path for path in paths if path.parent == folder.path and path.exists()]
    if not taken:
        return
    advice = (
        "not made from the same model, options and input. Choose another folder, or add "
        "--overwrite to replace them"
        if resume
        else "already there. Pass --resume to finish a batch, or --overwrite to replace them"
    )
    raise ValueError(f"{len(taken)} result(s), such as {taken[0]}, are {advice}")


def _table_parts(folder: ResultFolder, ending: str, settings: str) -> list[Path]:
    """Find the rows of each label image in the folder that these settings made, in any run."""
    return [
        part
        for part in sorted(folder.records.glob("*.csv"))
        if (stamp := folder.stamp_of(part)).startswith(settings)
        and stamp == folder.stamp_of(folder.path / (part.stem + ending))
    ]
