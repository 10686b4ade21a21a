"""The commands. Each imports its machinery only when run, so that --help answers at once."""

import logging
import sys
from pathlib import Path
from typing import Any

import click

from contourfit.cli import options
from contourfit.files.names import format_of, printable, unused_name

INTERRUPTED = 130  #: the shell's exit code for Ctrl-C


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Turn errors that the user can mend into a message and an exit code."""
        # Its remarks name no file. Damage that matters is reported by name instead.
        logging.getLogger("tifffile").setLevel(logging.CRITICAL)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (ValueError, TypeError, OSError, MemoryError) as error:
            raise click.ClickException(printable(str(error) or "out of memory")) from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Finished results are kept.", err=True)
            sys.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="contourfit")
def program() -> None:
    """Segment images with active contours that you fit instead of tune.

    \b
      contourfit fit images/ masks/ -o nuclei.model
      contourfit predict nuclei.model more-images/ -o results/ --csv

    Reads TIFF, PNG, JPEG, NIfTI and OME-Zarr. The exit code is 0 for success, 1 if anything
    failed and 2 for a wrong command line.
    """


@program.command()
@click.argument("images", type=options.INPUT)
@click.argument("masks", type=options.INPUT)
@click.option("-o", "--output", type=options.FILE, required=True, help="The model file to write.")
@click.option(
    "--method",
    type=click.Choice(["region", "snake"]),
    default="region",
    show_default=True,
    help="region tells objects by their look, in 2-D or 3-D; snake follows edges, in 2-D.",
)
@click.option(
    "--set",
    "settings",
    type=options.parse_setting,
    multiple=True,
    metavar="NAME=VALUE",
    help="Set a parameter, such as likelihood=gaussian, prior=laplace or objects=one.",
)
@options.scribbles
@options.reading
@options.threads
@options.overwrite
def fit(
    images: Path,
    masks: Path,
    output: Path,
    method: str,
    settings: tuple[tuple[str, Any], ...],
    scribbles: bool,
    threads: int | None,
    overwrite: bool,
    **reading: Any,
) -> None:
    """Learn a model from a few images and their masks.

    IMAGES and MASKS are folders, or one file each. The mask of a.tif is named a.tif, a.png or
    a_mask.tif. It is 0 for background, and has one value for all objects or a value or colour
    for each.
    """
    _prepare(output, overwrite)
    import contourfit as cf
    from contourfit.cli.fit import fit_files
    from contourfit.cli.info import describe_input
    from contourfit.files.reading import ReadOptions

    if {"spacing", "channel_axis"} & dict(settings).keys():
        raise click.UsageError("Use --pixel-size and --axes to set spacing and channel_axis.")
    estimator = cf.ProbabilisticContour() if method == "region" else cf.NonparametricSnake()
    estimator.set_params(n_threads=threads).set_params(**dict(settings))
    model = fit_files(estimator, images, masks, output, ReadOptions(**reading), scribbles=scribbles)
    click.echo(printable(f"Wrote {output}, for {describe_input(model)}."))


@program.command()
@options.model
@click.argument("images", type=options.INPUT, nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder for the results.",
)
@click.option(
    "--format",
    "label_format",
    type=click.Choice(["tiff", "nifti", "zarr"]),
    help="The format of the label images.  [default: zarr if all IMAGES are Zarr, else tiff]",
)
@click.option("--csv", is_flag=True, help="Also write objects.csv, with a row for each object.")
@click.option("--rois", is_flag=True, help="Also write NAME.rois.zip, for ImageJ's ROI Manager.")
@click.option("--geojson", is_flag=True, help="Also write NAME.geojson, for QuPath.")
@click.option("--overlays", is_flag=True, help="Also write NAME.overlay.png, to check by eye.")
@options.reading
@options.threads
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on this dask.distributed cluster, whose workers must see the same files.",
)
@click.option("--resume", is_flag=True, help="Keep this model's finished results and do the rest.")
@options.overwrite
def predict(
    model: Path,
    images: tuple[Path, ...],
    output: Path,
    label_format: str | None,
    threads: int | None,
    scheduler: str | None,
    resume: bool,
    overwrite: bool,
    **rest: Any,
) -> None:
    """Segment images, and write a label image for each.

    IMAGES are files or folders. Each gives NAME.tif, which has the image's axes and pixel size
    and a number for each object. A file that cannot be read does not stop the others.
    """
    from contourfit.cli.predict import predict_files
    from contourfit.files.reading import ReadOptions

    extras = [kind for kind in ("csv", "rois", "geojson", "overlays") if rest.pop(kind)]
    all_zarr = all(format_of(path) == "zarr" for path in images)
    failures = predict_files(
        model,
        images,
        output,
        ReadOptions(**rest),
        [label_format or ("zarr" if all_zarr else "tiff"), *extras],
        resume=resume,
        overwrite=overwrite,
        n_threads=threads,
        scheduler=scheduler,
    )
    sys.exit(1 if failures else 0)


@program.command()
@options.model
@click.argument("images", type=options.INPUT)
@click.argument("masks", type=options.INPUT)
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    help="The report to write.  [default: contourfit-report.html, numbered if that exists]",
)
@options.scribbles
@options.reading
@options.threads
@options.overwrite
def evaluate(
    model: Path,
    images: Path,
    masks: Path,
    output: Path | None,
    scribbles: bool,
    threads: int | None,
    overwrite: bool,
    **reading: Any,
) -> None:
    """Score a model against masks, and write an HTML report.

    IMAGES and MASKS are paired as in fit. Use images that the model was not fitted on.
    """
    output = output or unused_name(Path("contourfit-report.html"))
    if output.exists() and output.samefile(model):
        raise click.UsageError("The report would replace the model.")
    _prepare(output, overwrite)
    from contourfit.cli.evaluate import evaluate_files
    from contourfit.files.reading import ReadOptions

    failures = evaluate_files(
        model, images, masks, output, ReadOptions(**reading), scribbles=scribbles, n_threads=threads
    )
    sys.exit(1 if failures else 0)


@program.command()
@options.model
def info(model: Path) -> None:
    """Show what a model expects and what it has learned."""
    from contourfit.cli.info import describe, describe_input
    from contourfit.cli.model import FileModel

    loaded = FileModel.load(model)
    click.echo(f"{type(loaded.estimator).__name__}, for {describe_input(loaded)}.\n")
    click.echo("\n".join(map(printable, describe(loaded.estimator))))


@program.command()
def demo() -> None:
    """Fit both methods on generated images, and draw the results."""
    from contourfit.cli.demo import run_demo

    run_demo(unused_name(Path("contourfit-demo.png")))


def _prepare(output: Path, overwrite: bool) -> None:
    """Check the path of a model or report before the work, not after it."""
    if format_of(output):
        raise click.UsageError(f"{printable(output)} is the name of an image; choose another.")
    if output.exists() and not overwrite:
        raise FileExistsError(f"{output} exists; pass --overwrite to replace it")
    output.parent.mkdir(parents=True, exist_ok=True)
