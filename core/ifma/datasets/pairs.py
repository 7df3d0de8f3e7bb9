"""A labelled pair, and a data set of them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ifma.geometry.box import Box
from ifma.io.derived import DerivedImage, image_of, open_image
from ifma.io.images import Image

TRAIN, VALIDATION, TEST = "train", "validation", "test"
# The test set of a pair whose data set has no others.
WHOLE_SET = "all"


class OpenPair(NamedTuple):
    left: Image
    right: Image
    truth: Image
    heights: Image | None
    masks: list[Image]


@dataclass(frozen=True)
class ReferenceDsm:
    """What a pair's DSM is scored with. `geometry` is `rectify`'s file, or with `cameras`, homographies.

    A pair whose true disparity exceeds `largest_px` is not scored.
    """

    path: Path
    area: str
    geometry: Path
    cameras: tuple[Path, Path] | None = None
    test_set: str = WHOLE_SET
    largest_px: float = np.inf


@dataclass(frozen=True)
class LabelledPair:
    """Pairs of one `area` show the same ground. `split` and `polarity` are set when the data set says them.

    Labels count only within `valid_px`, its maximum excluded, and where no mask is 0.
    Only a test pair with a `reference` may lack `truth`, which then reads as nodata.
    """

    name: str
    area: str
    left: Path
    right: Path
    truth: Path | None
    heights: Path | None = None
    masks: tuple[Path, ...] = ()
    split: str | None = None
    polarity: str | None = None
    valid_px: tuple[float, float] = (-np.inf, np.inf)
    reference: ReferenceDsm | None = None

    @property
    def files(self) -> list[Path]:
        return [self.left, self.right, *filter(None, [self.truth, self.heights]), *self.masks]

    @contextmanager
    def open(self) -> Iterator[OpenPair]:
        with ExitStack() as stack:
            left, right, *others = (stack.enter_context(open_image(path)) for path in self.files)
            truth = (
                others.pop(0) if self.truth else image_of(left.path, np.broadcast_to(np.nan, left.box.shape))
            )
            heights, masks = others[0] if self.heights else None, others[bool(self.heights) :]

            def read_labels(box: Box) -> np.ndarray:
                labels = truth.read(box)
                usable = (labels >= self.valid_px[0]) & (labels < self.valid_px[1])
                for mask in masks:
                    usable &= mask.read(box) > 0
                return np.where(usable, labels, np.float32(np.nan))[None]

            yield OpenPair(
                left,
                right,
                DerivedImage(truth.path, truth.box, len(truth.bands), read_labels),
                heights,
                masks,
            )


@dataclass
class Dataset:
    """`notes` say what was left out."""

    layout: str
    pairs: list[LabelledPair]
    notes: list[str] = field(default_factory=list)
