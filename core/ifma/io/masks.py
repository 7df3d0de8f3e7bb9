"""Where an image is unusable: the user's masks, and the cloud masks that vendors deliver."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element  # nosec B405

import numpy as np
from rasterio.features import rasterize
from rasterio.transform import Affine

from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.io.images import Image
from ifma.io.products import PLANET_NAME, Product
from ifma.io.sidecars import beside, reading, xml_in

_HEAVY_HAZE, _CLOUD, _FLAGS = 5, 6, 8
_BLACK_FILL_BIT, _CLOUD_BIT = 1, 2
_REMEDY = "Restore it from the delivery, or pass --no-vendor-masks."
_FARTHEST_PX = 1e7

# On a raster of land cover: the one class that it masks.
WATER_TAG = "IFMA_WATER_CLASS"


@dataclass(frozen=True)
class Mask:
    """`unusable` gives booleans over a box of the image."""

    files: list[Path]
    unusable: Callable[[Box], np.ndarray]


class UnplacedMaskError(Exception):
    """A vendor's mask is sound, but how it maps to the image's pixels is not certain."""


def given_mask(path: Path, image: Image, files: ExitStack) -> Mask:
    mask = files.enter_context(Image(path))
    if mask.box != image.box or len(mask.bands) != 1:
        raise InputError(
            f"{path} has {len(mask.bands)} band(s) of {mask.box.width:,} x {mask.box.height:,} px. A mask "
            f"for {image.path} needs one band of its size, {image.box.width:,} x {image.box.height:,} px."
        )
    if water := mask.tags.get(WATER_TAG):
        return Mask(mask.files, lambda box: mask.stored(box, mask.bands)[0] == int(water))
    return Mask(mask.files, lambda box: mask.stored(box, mask.bands)[0] != 0)


def vendor_mask(image: Image, product: Product | None, files: ExitStack) -> Mask | None:
    if product:
        name = product.index.parent / "MASKS" / f"CLD_{product.index.name[4:]}"
        clouds = beside(name, "_MSK.GML", ".GML")
        return _airbus_clouds(clouds, product.corner_px) if clouds else None
    # PlanetScope names a mask after the scene, and SkySat after the image.
    scene = PLANET_NAME.search(image.path.name)
    named = image.path.with_name(f"{scene[0]}.tif") if scene else image.path
    udm = (
        beside(image.path, "_udm2.tif")
        or beside(named, "_1B_udm2.tif", "_1A_udm2.tif")
        or beside(image.path, "_udm.tif", "_DN_udm.tif")
    )
    return _planet_mask(files.enter_context(Image(udm)), image) if udm else None


def _planet_mask(udm: Image, image: Image) -> Mask:
    if (udm.box, udm.transform) != (image.box, image.transform):
        raise UnplacedMaskError(f"{udm.path.name} was not applied: it is not in the image's pixels.")
    is_second_kind = udm.path.stem.endswith("2")
    if len(udm.bands) != (_FLAGS if is_second_kind else 1):
        raise InputError(f"{udm.path} has {len(udm.bands)} band(s), unlike Planet's masks. {_REMEDY}")

    def unusable(box: Box) -> np.ndarray:
        if not is_second_kind:
            return udm.stored(box, [1])[0].astype(np.uint8) & (_BLACK_FILL_BIT | _CLOUD_BIT) > 0
        # The flags repeat the older mask, whose cloud includes snow.
        haze, cloud, flags = udm.stored(box, [_HEAVY_HAZE, _CLOUD, _FLAGS]).astype(np.uint8)
        return haze | cloud | (flags & _BLACK_FILL_BIT) > 0

    return Mask(udm.files, unusable)


def _airbus_clouds(path: Path, corner_px: tuple[int, int]) -> Mask | None:
    with reading(path, "cloud mask", _REMEDY):
        root = xml_in(path)
        outlines = root.findall(".//{*}Polygon")
        if not outlines:
            return None
        systems = {element.get("srsName") for element in root.iter()} - {None}
        first_pixel = root.findtext("{*}boundedBy/{*}Envelope/{*}lowerCorner", "").split()
        if systems != {"urn:ogc:def:derivedCRSType:OGC:1.0:image"} or first_pixel != ["1", "1"]:
            raise UnplacedMaskError(f"{path.name} was not applied: it is not in pixels counted from 1.")
        # Pixel edges, as GDAL counts them.
        polygons = [[ring - 0.5 - corner_px for ring in _rings(outline)] for outline in outlines]
        lows, highs = np.array([(rings[0].min(0), rings[0].max(0)) for rings in polygons]).swapaxes(0, 1)

    def unusable(box: Box) -> np.ndarray:
        near = np.flatnonzero(((highs >= (box.left, box.top)) & (lows <= (box.right, box.bottom))).all(1))
        if not near.size:
            return np.zeros(box.shape, bool)
        shapes = [{"type": "Polygon", "coordinates": [ring.tolist() for ring in polygons[i]]} for i in near]
        return (
            rasterize(shapes, box.shape, transform=Affine.translation(box.left, box.top), dtype="uint8") > 0
        )

    return Mask([path], unusable)


def _rings(polygon: Element) -> list[np.ndarray]:
    rings = [
        np.array((ring.text or "").split(), float).reshape(-1, int(ring.get("srsDimension", 2)))[:, [0, 1]]
        for ring in polygon.iterfind(".//{*}posList")
    ]
    if not rings or not all(len(ring) >= 4 and np.abs(ring).max() < _FARTHEST_PX for ring in rings):
        raise ValueError("a cloud's outline is not a ring of pixels")
    return rings
