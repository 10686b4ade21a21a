import struct
import zlib

import imagecodecs
import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image

from contourfit.files.reading import FileError, ReadOptions, as_grey, read_image

GREY = np.random.default_rng(0).integers(0, 256, (20, 30), dtype=np.uint8)
COLOUR = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])
OPAQUE = np.full_like(GREY, 255)
STACK = np.stack([GREY + k for k in range(5)])
RAMP = np.arange(256)


def read(path, **options):
    return read_image(path, ReadOptions(**options))


def save_palette(path, indices, colours):
    picture = Image.fromarray(indices)
    picture.putpalette(np.ravel(colours).tolist())
    picture.save(path)


def save_shuffled_palette(path):
    order = np.random.default_rng(0).permutation(256)
    save_palette(path, np.argsort(order)[GREY].astype(np.uint8), np.repeat(order, 3))


GREY_FORMS = {
    "plain.png": lambda p: Image.fromarray(GREY).save(p),
    "rgb.PNG": lambda p: Image.fromarray(GREY).convert("RGB").save(p),
    "rgba.png": lambda p: Image.fromarray(GREY).convert("RGBA").save(p),
    "alpha.png": lambda p: Image.fromarray(GREY).convert("LA").save(p),
    "green.png": lambda p: save_palette(p, GREY, np.outer(RAMP, [0, 1, 0])),
    "optimised.png": save_shuffled_palette,
    "lzw.TIFF": lambda p: tifffile.imwrite(p, GREY, compression="lzw"),
    "tiled.tif": lambda p: tifffile.imwrite(p, GREY, compression="zstd", tile=(16, 16)),
    "big-endian.tif": lambda p: tifffile.imwrite(p, GREY.astype("u2"), byteorder=">"),
    "singletons.tif": lambda p: tifffile.imwrite(p, GREY[None, None]),
    "rgba.tif": lambda p: tifffile.imwrite(p, np.dstack([GREY] * 3 + [OPAQUE])),
    "inverting.tif": lambda p: tifffile.imwrite(p, GREY, photometric="miniswhite"),
    "palette.tif": lambda p: tifffile.imwrite(
        p, GREY, colormap=np.outer([0, 257, 0], RAMP).astype("u2")
    ),
    "flat.nii.gz": lambda p: nibabel.Nifti1Image(GREY.T[..., None], None).to_filename(p),
}


@pytest.mark.parametrize("name", GREY_FORMS)
def test_forms_of_a_grey_image(tmp_path, name):
    GREY_FORMS[name](tmp_path / name)
    scan = as_grey(read(tmp_path / name))
    assert (scan.axes, scan.unit) == ("YX", "pixel")
    assert np.array_equal(scan.values, GREY)


def test_planar_and_sixteen_bit_colour(tmp_path):
    deep = COLOUR.astype(np.uint16) * 13
    tifffile.imwrite(
        tmp_path / "a.tif", np.moveaxis(deep, -1, 0), photometric="rgb", planarconfig="separate"
    )
    imagecodecs.imwrite(tmp_path / "a.png", deep)
    for path in tmp_path.iterdir():
        assert np.array_equal(read(path).values, deep)


def test_a_fourth_channel_is_not_taken_for_opacity(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([COLOUR, GREY]))
    assert read(tmp_path / "a.tif").n_channels == 4


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "resolution": (2, 4), "metadata": {"spacing": 3, "unit": "micron"}},
        {"imagej": True, "resolution": (2, 4), "metadata": {"spacing": 3, "unit": "\\u00B5m"}},
        {
            "imagej": True,
            "resolution": (2, 4),
            "metadata": {"spacing": 3000, "unit": "um", "zunit": "nm"},
        },
        {
            "ome": True,
            "metadata": {
                **{"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25},
                **{"PhysicalSizeZ": 3000, "PhysicalSizeZUnit": "nm"},
            },
        },
    ],
)
def test_hyperstacks(tmp_path, options):
    values = np.arange(2 * 5 * 2 * 6 * 7, dtype=np.uint16).reshape(2, 5, 2, 6, 7)
    tifffile.imwrite(
        tmp_path / "a.tif",
        values,
        **options | {"metadata": options["metadata"] | {"axes": "TZCYX"}},
    )
    scan = read(tmp_path / "a.tif")
    assert (scan.axes, scan.spacing, scan.unit) == ("TZYXC", (3, 0.25, 0.5), "µm")
    assert np.array_equal(scan.values, np.moveaxis(values, 2, -1))


@pytest.mark.parametrize(
    ("resolution", "unit", "expected"),
    [
        (72, "inch", "pixel"),
        (1200, "inch", "pixel"),
        (118.11, "centimeter", "pixel"),
        (2e4, "centimeter", "µm"),
    ],
)
def test_a_print_resolution_is_no_pixel_size(tmp_path, resolution, unit, expected):
    tifffile.imwrite(tmp_path / "a.tif", GREY, resolution=(resolution,) * 2, resolutionunit=unit)
    scan = read(tmp_path / "a.tif")
    assert (scan.unit, scan.spacing) == (expected, (1, 1) if expected == "pixel" else (0.5, 0.5))


@pytest.mark.parametrize("page_by_page", [False, True])
def test_an_unnamed_axis_must_be_stated(tmp_path, page_by_page):
    for part in STACK if page_by_page else [STACK]:
        tifffile.imwrite(tmp_path / "a.tif", part, append=True)
    with pytest.raises(FileError, match=r"a\.tif.*--axes"):
        read(tmp_path / "a.tif")
    scan = read(tmp_path / "a.tif", axes="ZYX", pixel_size=(2, 0.5))
    assert np.array_equal(scan.values, STACK)
    assert scan.spacing == (2, 0.5, 0.5)
    with pytest.raises(FileError, match="--pixel-size must be one size"):
        read(tmp_path / "a.tif", axes="TYX", pixel_size=(1, 5))


def test_series_must_be_picked_but_previews_are_not_series(tmp_path):
    with tifffile.TiffWriter(tmp_path / "two.ome.tif") as writer:
        writer.write(GREY)
        writer.write(GREY.T, metadata={"PhysicalSizeX": 2})
    with pytest.raises(FileError, match=r"2 separate images.*--series"):
        read(tmp_path / "two.ome.tif")
    second = read(tmp_path / "two.ome.tif", series=2)
    assert (second.values.shape, second.spacing) == ((30, 20), (2, 2))
    with tifffile.TiffWriter(tmp_path / "one.tif") as writer:
        writer.write(GREY, metadata=None)
        writer.write(COLOUR[:7, :9], subfiletype=1, metadata=None)
    assert np.array_equal(read(tmp_path / "one.tif").values, GREY)


def test_exif_rotation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(GREY).save(tmp_path / "a.jpg", exif=exif)
    stored = read(tmp_path / "a.jpg", rotate=False).values
    assert np.array_equal(read(tmp_path / "a.jpg").values, np.rot90(stored, -1))


STACK_FORMS = {
    "shaped.tif": lambda p: tifffile.imwrite(p, STACK),
    "deflate.tif": lambda p: tifffile.imwrite(p, STACK, compression="zlib", metadata=None),
    "imagej.tif": lambda p: tifffile.imwrite(p, STACK, imagej=True),
    "one-directory.tif": lambda p: tifffile.imwrite(p, STACK, imagej=True, truncate=True),
    "a.ome.tif": lambda p: tifffile.imwrite(p, STACK, compression="lzw", metadata={"axes": "ZYX"}),
    "plain.ome.tif": lambda p: tifffile.imwrite(p, STACK, metadata={"axes": "ZYX"}),
    "lzw.tif": lambda p: tifffile.imwrite(p, STACK, compression="lzw"),
    "one-strip.tif": lambda p: tifffile.imwrite(p, STACK[0], compression="packbits"),
    "tiles.tif": lambda p: tifffile.imwrite(p, STACK, compression="lzw", tile=(16, 16)),
    "lzw-imagej.tif": lambda p: tifffile.imwrite(p, STACK, compression="lzw", imagej=True),
    "a.nii": lambda p: nibabel.Nifti1Image(STACK.T, None).to_filename(p),
    "a.png": lambda p: Image.fromarray(COLOUR).save(p),
    "a.jpg": lambda p: Image.fromarray(COLOUR).save(p),
}


@pytest.mark.parametrize("name", STACK_FORMS)
def test_a_truncated_file_is_refused_or_complete(tmp_path, name):
    path = tmp_path / name
    STACK_FORMS[name](path)
    content, whole = path.read_bytes(), read_image(path, ReadOptions(), stack="Z").values
    refused = 0
    for length in range(0, len(content), len(content) // 25):
        path.write_bytes(content[:length])
        try:
            assert np.array_equal(
                read_image(path, ReadOptions(), stack="Z").values.ravel(), whole.ravel()
            ), length
        except FileError:
            refused += 1
    assert refused > 15


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_an_ome_stack_in_several_files_needs_all_of_each(tmp_path, compression):
    planes = "".join(
        f'<TiffData FirstZ="{z}" PlaneCount="1"><UUID FileName="{z}.ome.tif">{z}</UUID></TiffData>'
        for z in range(len(STACK))
    )
    sizes = " ".join(f'Size{a}="{n}"' for a, n in zip("TCZYX", (1, 1, *STACK.shape), strict=True))
    pixels = f'<Pixels DimensionOrder="XYZCT" Type="uint8" {sizes}>{planes}</Pixels>'
    paths = [tmp_path / f"{z}.ome.tif" for z in range(len(STACK))]
    for z, path in enumerate(paths):
        xml = f'<?xml version="1.0"?><OME UUID="{z}"><Image>{pixels}</Image></OME>'
        tifffile.imwrite(path, STACK[z], description=xml, metadata=None, compression=compression)
    assert np.array_equal(read(paths[0]).values, STACK)
    paths[-1].write_bytes(paths[-1].read_bytes()[:-100])
    with pytest.raises(FileError, match="copied in full"):
        read(paths[0])


def test_a_huge_header_is_refused_before_decoding(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY, metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages[0].tags[tag].overwrite(10**6)
    png = bytearray(imagecodecs.png_encode(GREY))
    png[16:24] = struct.pack(">II", 10**6, 10**6)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    header = nibabel.Nifti1Header()
    header.set_data_shape((30000,) * 3)
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(100))
    for path in tmp_path.iterdir():
        with pytest.raises(FileError, match="the limit is 4 GiB"):
            read(path)


def test_rows_that_the_header_invents_are_not_filled_in(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY, compression="zlib", metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        tiff.pages[0].tags["ImageLength"].overwrite(10**6)
    with pytest.raises(FileError, match="pixels are missing"):
        read(tmp_path / "a.tif")
