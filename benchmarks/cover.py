"""Land cover against the LiDAR classes of DFC2019's tile JAX_068, seen through its DSM by each view."""

from __future__ import annotations

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

from ifma.adaptation.cover.sources import load_cover_source
from ifma.adaptation.patches import BUILDINGS, CLASSES, TREES, UNKNOWN, WATER, Patch, grey_of
from ifma.io.views import Source, View
from ifma.jobs.patch_inputs import PatchInputs
from ifma.progress import Progress

# Name, whether in colour, and the pixel size to reduce to.
FORMS = (
    ("Colour, 0.3 m", True, None),
    ("Grey, 0.3 m", False, None),
    ("Grey, 1 m", False, 1),
    ("Colour, 2 m", True, 2),
)
MOST_POINTING_PX = 48


def pointed(truth: np.ndarray, patch: Patch) -> np.ndarray:
    """The RPCs are unadjusted, so the truth is moved until the DSM's steps lie on the image's edges."""
    steps, edges = (
        cv2.GaussianBlur(np.minimum(np.nan_to_num(np.hypot(*np.gradient(own))), most), (0, 0), 1)
        for own, most in ((np.asarray(patch.heights_m), 2), (grey_of(patch.read()), 30))
    )
    inner = (slice(MOST_POINTING_PX, -MOST_POINTING_PX),) * 2
    shift = np.subtract(
        cv2.minMaxLoc(cv2.matchTemplate(edges, steps[inner], cv2.TM_CCOEFF_NORMED))[3], MOST_POINTING_PX
    )
    moving = np.column_stack([np.eye(2), shift])
    return cv2.warpAffine(truth, moving, truth.shape[::-1], flags=cv2.INTER_NEAREST, borderValue=UNKNOWN)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tile", type=Path, help="the folder of JAX_068_*_RGB.tif, _DSM.tif and _CLS.tif")
    parser.add_argument("--cover-model", default="default")
    parser.add_argument("--cover-classes")
    arguments = parser.parse_args()
    model = load_cover_source(cover_model=arguments.cover_model, cover_classes=arguments.cover_classes)
    lidar = load_cover_source(
        cover_raster=arguments.tile / "JAX_068_CLS.tif", cover_classes="water=9,trees=5,buildings=6"
    )
    options = {"dsm": arguments.tile / "JAX_068_DSM.tif", "rpc": None, "band": None, "pixel_size": None}
    confusion = np.zeros((len(FORMS), 4, 4), np.int64)
    with ExitStack() as files:
        scratch = Path(files.enter_context(tempfile.TemporaryDirectory())) / "form.png"
        inputs = PatchInputs(sorted(arguments.tile.glob("JAX_068_*_RGB.tif")), options, files, Progress(None))
        for patch in map(inputs.placed, inputs.shown):
            seen = np.where(np.isnan(np.asarray(patch.heights_m)), np.uint8(UNKNOWN), lidar.cover(patch))
            truth = pointed(seen, patch)
            for table, (_, is_colour, pixel_m) in zip(confusion, FORMS, strict=True):
                pixels = patch.read()[..., ::-1] if is_colour else grey_of(patch.read())
                scale = patch.pixel_m / (pixel_m or patch.pixel_m)
                reduced = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                cv2.imwrite(str(scratch), reduced.round().astype(np.uint8))
                with View(Source(scratch)) as view:
                    found = model.cover(Patch(view, view.box, patch.pixel_m / scale))
                found = cv2.resize(found, truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
                known = (truth != UNKNOWN) & (found != UNKNOWN)
                table += np.bincount(4 * truth[known] + found[known], minlength=16).reshape(4, 4)
    shares = (f"{name} {confusion[0, code].sum() / confusion[0].sum():.2%}" for name, code in CLASSES.items())
    print(f"{len(inputs.views)} views. In the truth: {', '.join(shares)}.\n")
    print(
        "| Images | Buildings: IoU | precision | Trees: IoU | precision | Land called water |\n"
        + "|---" * 6
        + "|"
    )
    for table, (name, *_) in zip(confusion, FORMS, strict=True):
        hits, said, there = table.diagonal(), table.sum(0), table.sum(1)
        scores = [
            hits[code] / max(whole[code], 1)
            for code in (BUILDINGS, TREES)
            for whole in (said + there - hits, said)
        ]
        flooded = (said[WATER] - hits[WATER]) / table.sum()
        print(f"| {name} | {' | '.join(f'{score:.2f}' for score in scores)} | {flooded:.2%} |")


if __name__ == "__main__":
    main()
