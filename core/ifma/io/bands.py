"""Which bands of a multispectral image to match."""

from __future__ import annotations

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from ifma.geometry.box import Box
from ifma.io.images import Image
from ifma.io.products import AIRBUS_NAME, MAXAR_NAME, PLANET_NAME

_COLOURS = "red", "green", "blue"
# Red, green and blue, by the vendor and the number of bands.
_VENDORS_COLOURS = (
    (AIRBUS_NAME, {4: [1, 2, 3], 6: [1, 2, 3]}),
    (MAXAR_NAME, {4: [3, 2, 1], 8: [5, 3, 2]}),
    (PLANET_NAME, {4: [3, 2, 1], 8: [6, 4, 2]}),
)


def visible_bands(name: str, dataset: DatasetReader) -> tuple[list[int], bool]:
    """Bands counted from 1, and whether they are known to be red, green and blue."""
    described = [(description or "").lower() for description in dataset.descriptions]
    tagged = [kind.name for kind in dataset.colorinterp]
    by_vendor = [orders.get(dataset.count) for pattern, orders in _VENDORS_COLOURS if pattern.search(name)]
    stated = [
        [names.index(colour) + 1 for colour in _COLOURS] if set(_COLOURS) <= set(names) else None
        for names in (described, tagged)
    ]
    # Writers tag the first three of any four bands as red, green and blue, so the tags come last.
    if colours := next(filter(None, [stated[0], *by_vendor, stated[1]]), None):
        return colours, True
    bands = [band for band, kind in enumerate(tagged, 1) if kind != ColorInterp.alpha.name]
    # These are visible light in every vendor's order.
    return bands[1:5] if len(bands) >= 8 else bands[:3], dataset.count == 3


def is_transparency(image: Image, band: int) -> bool:
    """A real alpha band is opaque nearly wherever it is not clear. Near infrared tagged as alpha is not."""
    centres = (tile.centre.astype(int).tolist() for tile in image.box.split(3, 3))
    windows = (Box(x, y, x, y).grown(32) & image.box for x, y in centres)
    values = np.concatenate([image.stored(window, [band]).ravel() for window in windows])
    return bool(2 * np.count_nonzero(values == values.max()) >= np.count_nonzero(values))
