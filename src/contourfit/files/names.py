"""Finding image files, pairing them with masks, and naming their results."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path

_FORMATS = {
    "tiff": re.compile(r"(\.ome)?\.(tiff?|btf|tf8|stk|lsm|svs)$", re.IGNORECASE),
    "picture": re.compile(r"\.(png|jpe?g)$", re.IGNORECASE),
    "nifti": re.compile(r"\.nii(\.gz)?$", re.IGNORECASE),
    "zarr": re.compile(r"(\.ome)?\.zarr$", re.IGNORECASE),
}
FORMAT_NAMES = "TIFF, PNG, JPEG, NIfTI or Zarr"
_MASK_ENDING = re.compile(r"[-_. ](cp_masks|masks?|labels?|seg|gt|scribbles?)$")
_SYSTEM_FILES = {"thumbs.db", "desktop.ini"}

#: Receives remarks that the user should see.
Notify = Callable[[str], None]


def format_of(path: Path) -> str | None:
    return next((name for name, ending in _FORMATS.items() if ending.search(path.name)), None)


def list_images(paths: Iterable[Path], notify: Notify) -> list[Path]:
    """Return the given files and the images directly inside the given folders, each once."""
    images: list[Path] = []
    for path in paths:
        if not _is_folder(path):
            images.append(path)
            continue
        visible = [
            entry
            for entry in sorted(path.iterdir())
            if not entry.name.startswith(".") and entry.name.lower() not in _SYSTEM_FILES
        ]
        found = dict.fromkeys(
            entry for entry in visible if format_of(entry) and not _is_folder(entry)
        )
        _mention(f"Skipped, not {FORMAT_NAMES}", [e for e in visible if e not in found], notify)
        if not found:
            raise ValueError(f"{path} holds no {FORMAT_NAMES} file")
        images += found
    return list(dict.fromkeys(images))


def pair_files(images: Path, masks: Path, notify: Notify) -> list[tuple[Path, Path]]:
    """Pair each image with the mask of its name, to which an ending like `_mask` may be added."""
    if not (_is_folder(images) or _is_folder(masks)):
        return [(images, masks)]
    image_files = list_images([images], notify)
    if images.samefile(masks):
        mask_files = [path for path in image_files if _MASK_ENDING.search(_key(path))]
        image_files = [path for path in image_files if not _MASK_ENDING.search(_key(path))]
    else:
        mask_files = list_images([masks], notify)
    images_of = _group(image_files, _key)
    masks_of = _group(
        mask_files, lambda p: _key(p) if _key(p) in images_of else _MASK_ENDING.sub("", _key(p))
    )
    pairs = []
    for key in [key for key in images_of if key in masks_of]:
        if len(images_of[key]) + len(masks_of[key]) > 2:
            names = ", ".join(map(str, images_of[key] + masks_of[key]))
            raise ValueError(f"cannot tell which of these belong together: {names}")
        pairs.append((images_of.pop(key)[0], masks_of.pop(key)[0]))
    _mention("Left out, no mask", [p for group in images_of.values() for p in group], notify)
    _mention("Left out, no image", [p for group in masks_of.values() for p in group], notify)
    if not pairs:
        raise ValueError(
            f"no image in {images} has a mask in {masks}; the mask of a.tif is named a.png, "
            "a.tif or a_mask.tif"
        )
    return pairs


def result_names(images: Sequence[Path]) -> dict[Path, str]:
    """Name each image's results: by its stem, or in full where a.png and a.tif both exist."""
    namesakes = _group(images, _key)
    names = {path: _stem(path) if len(namesakes[_key(path)]) == 1 else path.name for path in images}
    for group in _group(images, lambda path: _fold(names[path])).values():
        if len(group) > 1:
            raise ValueError(
                f"{group[0]} and {group[1]} would share a result; rename one, or give each an "
                "output folder of its own"
            )
    return names


def unused_name(path: Path) -> Path:
    """Return `path`, numbered if need be so that it names no existing file."""
    candidates = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    return next(candidate for candidate in candidates if not candidate.exists())


def printable(name: object) -> str:
    """Return a name without control characters, or bytes that are not Unicode."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "?", str(name))


def _is_folder(path: Path) -> bool:
    """A Zarr image is a directory too, but counts as one file."""
    return path.is_dir() and format_of(path) != "zarr"


def _stem(path: Path) -> str:
    kind = format_of(path)
    return _FORMATS[kind].sub("", path.name) if kind else path.stem


def _fold(name: str) -> str:
    """Ignore the differences that some file systems ignore: case, and how accents are encoded."""
    return unicodedata.normalize("NFC", name).casefold()


def _key(path: Path) -> str:
    return _fold(_stem(path))


def _group(paths: Iterable[Path], key: Callable[[Path], str]) -> dict[str, list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        groups[key(path)].append(path)
    return dict(groups)


def _mention(reason: str, paths: Sequence[Path], notify: Notify) -> None:
    if paths:
        notify(f"{reason}: {', '.join(path.name for path in paths)}")
