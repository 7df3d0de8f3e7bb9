"""One picture that shows what `masks` or `seasons` made of the middle of each image."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

_MOST_ROWS = 24
_CROP_PX, _CELL_PX, _CAPTION_PX, _GAP_PX = 640, 320, 22, 4


class PictureSheet:
    def __init__(self) -> None:
        self._rows: list[np.ndarray] = []

    def add_row(self, pictures: list[tuple[str, np.ndarray]]) -> None:
        """Captions with uint8 red, green and blue."""
        if len(self._rows) < _MOST_ROWS:
            self._rows.append(np.hstack([_cell(caption, picture) for caption, picture in pictures]))

    def write(self, path: Path) -> None:
        path.write_bytes(cv2.imencode(".jpg", np.vstack(self._rows)[..., ::-1])[1].tobytes())


def _cell(caption: str, picture: np.ndarray) -> np.ndarray:
    side = min(*picture.shape[:2], _CROP_PX)
    top, left = ((own - side) // 2 for own in picture.shape[:2])
    square = cv2.resize(
        picture[top : top + side, left : left + side], (_CELL_PX,) * 2, interpolation=cv2.INTER_AREA
    )
    cell = np.pad(square, ((_CAPTION_PX, 0), (0, _GAP_PX), (0, 0)), constant_values=255)
    return cv2.putText(
        cell, caption, (2, _CAPTION_PX - 7), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA
    )
