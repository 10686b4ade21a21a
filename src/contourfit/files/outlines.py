"""Outlines for other programs: ImageJ ROI sets, and GeoJSON for QuPath."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from roifile import ROI_TYPE, ImagejRoi, roiwrite
from skimage.measure import points_in_poly

from contourfit._typing import Labels, Points
from contourfit.objects import signed_area

#: The contours of one frame, and the object that each belongs to.
Outlines = tuple[list[Points], Labels]

_MOVE_TO, _LINE_TO, _CLOSE = 0, 1, 4  # java.awt.geom.PathIterator


def write_rois(path: Path, frames: Sequence[Outlines]) -> None:
    """Write one ROI per object, which is composite if the object has holes or several parts."""
    rois = []
    for frame, label, contours in _objects(frames):
        rings = [_as_xy(contour) for contour in contours]
        roi = ImagejRoi.frompoints(np.vstack(rings), name=f"{frame + 1:04}-{label:04}")
        roi.roitype = ROI_TYPE.POLYGON
        if len(frames) > 1:
            roi.position = frame + 1
        rois.append(roi if len(rings) == 1 else _composite(roi, rings))
    roiwrite(path, rois, mode="w")


def write_geojson(path: Path, frames: Sequence[Outlines]) -> None:
    """Write one feature per object, in pixel coordinates."""
    features = []
    for frame, label, contours in _objects(frames):
        polygons = [
            [_as_xy(np.vstack([ring, ring[0]])).round(3).tolist() for ring in polygon]
            for polygon in _polygons(contours)
        ]
        single = len(polygons) == 1
        geometry = {
            "type": "Polygon" if single else "MultiPolygon",
            "coordinates": polygons[0] if single else polygons,
            "plane": {"c": -1, "z": 0, "t": frame},
        }
        properties = {"objectType": "annotation", "name": str(label)}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def _objects(frames: Sequence[Outlines]) -> Iterator[tuple[int, int, list[Points]]]:
    for frame, (contours, labels) in enumerate(frames):
        contours_of = defaultdict(list)
        for contour, label in zip(contours, labels.tolist(), strict=True):
            contours_of[label].append(contour)
        for label in sorted(contours_of):
            yield frame, label, contours_of[label]


def _as_xy(contour: Points) -> Points:
    """Both programs put the corners of pixels at integers, where we put their centres."""
    return contour[:, ::-1] + 0.5


def _polygons(contours: list[Points]) -> list[list[Points]]:
    """Group one object's contours: each outer one, followed by its holes."""
    if len(contours) == 1:
        return [contours]
    polygons = [[c] for c in sorted(contours, key=signed_area) if signed_area(c) >= 0]
    for hole in (contour for contour in contours if signed_area(contour) < 0):
        around = (polygon for polygon in polygons[:-1] if points_in_poly(hole[:1], polygon[0])[0])
        next(around, polygons[-1]).append(hole)
    return polygons


def _composite(outline: ImagejRoi, rings: list[Points]) -> ImagejRoi:
    """Return a ROI with the name and bounds of `outline`, made of several rings."""
    segments = []
    for ring in rings:
        steps = np.column_stack([np.full(len(ring), _LINE_TO), ring])
        steps[0, 0] = _MOVE_TO
        segments.append(np.append(steps, _CLOSE))
    path = np.concatenate(segments).astype(np.float32)
    kept = {
        key: getattr(outline, key) for key in ("name", "position", "top", "left", "bottom", "right")
    }
    return ImagejRoi(
        roitype=ROI_TYPE.RECT, shape_roi_size=len(path), multi_coordinates=path, **kept
    )
