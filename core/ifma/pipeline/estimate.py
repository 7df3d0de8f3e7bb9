"""What a DSM job will cover, give and cost, from the images' headers alone."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import shapely

from ifma.geometry.map_grid import MapGrid
from ifma.geometry.viewing import footprint, local_metres
from ifma.io.areas import hull_of
from ifma.io.views import View
from ifma.memory import gigabytes_for
from ifma.pipeline.pair import StereoPair
from ifma.pipeline.store import BYTES_PER_PIXEL

# Measured on rendered towns with a server's core: seconds for a million pixels.
_CORE_SECONDS = {"sgm": 2.5, "ncc": 2.5}
_NETWORK_CORE_SECONDS, _START_S = 4.5, 3
# The robust deviation of disparity on open ground, and the bytes of a cell's layers while they are written.
_PRECISION_PX, _BYTES_PER_CELL = 0.2, 28


def estimate(
    views: Sequence[View], pairs: Sequence[StereoPair], grid: MapGrid, model: str, threads: int
) -> tuple[dict, list[str]]:
    """Figures and their summary.

    Outlines are WKT in degrees, at the likeliest height.
    """
    level_m, origin = pairs[0].likeliest_height_m(), pairs[0].centre
    outlines = {view: hull_of(footprint(view.camera(), view.box, (level_m,)), origin) for view in views}
    overlaps = [pair.outline(level_m, origin) for pair in pairs]
    square_metres = np.prod(np.diag(local_metres(origin + np.eye(3), origin))[:2])
    described = [
        {
            "images": [str(image.path) for image in pair.images],
            "convergence_deg": round(pair.convergence_deg(), 2),
            "pixel_m": round(pair.pixel_m(), 3),
            "overlap_km2": round(overlap.area * square_metres / 1e6, 4),
            "precision_m": round(_PRECISION_PX / pair.frame()[0].pixels_per_metre, 2),
        }
        for pair, overlap in zip(pairs, overlaps, strict=True)
    ]
    whole = shapely.union_all(overlaps)
    pixels = sum(
        overlap.area * square_metres / pair.pixel_m() ** 2
        for pair, overlap in zip(pairs, overlaps, strict=True)
    )
    cells = shapely.envelope(whole).area * square_metres / grid.cell_m**2
    figures: dict = {
        "footprints": [outline.wkt for outline in outlines.values()],
        "overlap": whole.wkt,
        "overlap_km2": round(whole.area * square_metres / 1e6, 4),
        "pairs": described,
        "convergence_deg": described[0]["convergence_deg"],
        "precision_m": min(float(pair["precision_m"]) for pair in described),  # type: ignore[arg-type]
        "crs": grid.crs.to_string(),
        "resolution_m": grid.cell_m,
        "estimated_seconds": round(
            _START_S + pixels / 1e6 * _CORE_SECONDS.get(model, _NETWORK_CORE_SECONDS) / threads
        ),
        "estimated_memory_gb": gigabytes_for(threads),
        "estimated_disk_gb": round((BYTES_PER_PIXEL * pixels + _BYTES_PER_CELL * cells) / 1e9, 2),
    }
    covers = [
        "{}: longitude {:.4f} to {:.4f}, latitude {:.4f} to {:.4f}.".format(
            view.path.name, *np.take(outline.bounds, [0, 2, 1, 3])
        )
        for view, outline in outlines.items()
    ]
    angle = "{} with {}: {overlap_km2:.3g} km², {convergence_deg:.1f}°, heights to about {precision_m:.2g} m."
    angles = [
        angle.format(*(image.path.name for image in pair.images), **own)
        for pair, own in zip(pairs, described, strict=True)
    ]
    seconds = figures["estimated_seconds"]
    duration = (
        f"{seconds} s"
        if seconds < 120
        else f"{seconds / 60:.0f} min"
        if seconds < 7200
        else f"{seconds / 3600:.1f} h"
    )
    return figures, [
        *covers,
        *angles,
        f"The DSM will cover {figures['overlap_km2']:.3g} km² in cells of {grid.cell_m:g} m, in "
        f"{grid.crs.name}.",
        f"Expect roughly {duration} on {threads} cores with the compact network or a baseline, "
        f"{figures['estimated_memory_gb']} GB of memory and {figures['estimated_disk_gb']:.2g} GB of disk. "
        "Nothing was written.",
    ]
