"""Tie points between roughly rectified images, by correlating local contrast, which survives the seasons."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from ifma.matching.radiometry import local_contrast, normalise, shrink

ENOUGH_TIES = 8
_COARSE_RADIUS, _FINE_RADIUS = 9, 16
_LEAST_CORRELATION = 0.3
_ROW_TOLERANCE_PX = 1.25
# Among many scattered matches, a few agree by chance, as on one symmetrical roof.
_LEAST_AGREEING_SHARE = 0.25


@dataclass(frozen=True)
class Ties:
    """`N x 2` left (column, row), with disparity and row offset (right row minus left row) in pixels."""

    points: np.ndarray
    disparity: np.ndarray
    row_offset: np.ndarray

    def __len__(self) -> int:
        return len(self.points)

    def select(self, chosen: np.ndarray) -> Ties:
        return Ties(self.points[chosen], self.disparity[chosen], self.row_offset[chosen])


def find_ties(left: np.ndarray, strip: np.ndarray, attempts: int) -> Ties:
    """Try about `attempts` patches, and keep those that agree with the others; there may be none.

    The strip (see census.py) also has spare rows, as many above as below, to search the row offset in.
    Disparity counts candidates.
    """
    spare_rows, count = (strip.shape[0] - left.shape[0]) // 2, strip.shape[1] - left.shape[1]
    fine_left, fine_strip = (
        cv2.GaussianBlur(local_contrast(normalise(image)), (3, 3), 0.7) for image in (left, strip)
    )
    best = Ties(np.empty((0, 2)), np.empty(0), np.empty(0))
    # Large patches bridge the seasons; small ones suit steep ground, dense towns and small images.
    for factor in (4, 2):
        coarse_left, coarse_strip = (
            local_contrast(normalise(shrink(image, factor))) for image in (left, strip)
        )
        search = (count // factor, 2 * spare_rows // factor)
        found = []
        for point in _textured_points(coarse_left, attempts):
            rough = _correlate(coarse_left, coarse_strip, point, _COARSE_RADIUS, point, search)
            if rough is None:
                continue
            centre, reach = point * factor + factor // 2, factor + 1
            start = centre + np.round((rough - point) * factor).astype(int) - reach
            exact = _correlate(fine_left, fine_strip, centre, _FINE_RADIUS, start, (2 * reach, 2 * reach))
            if exact is not None:
                found.append([*centre, centre[0] + count - exact[0], exact[1] - spare_rows - centre[1]])
        if len(found) >= ENOUGH_TIES:
            table = np.array(found)
            agreeing = _consensus(Ties(table[:, :2], table[:, 2], table[:, 3]))
            if len(agreeing) > max(len(best), _LEAST_AGREEING_SHARE * len(found)):
                best = agreeing
        if len(best) >= 2 * ENOUGH_TIES:
            break
    return best


def _textured_points(contrast: np.ndarray, count: int) -> np.ndarray:
    """Well-spread corners whose patches lie inside the image."""
    side = 2 * _COARSE_RADIUS + 1
    usable = cv2.erode((contrast != 0).astype(np.uint8), np.ones((side // 2, side // 2), np.uint8))
    inside = np.zeros_like(usable)
    inner = np.s_[_COARSE_RADIUS:-_COARSE_RADIUS, _COARSE_RADIUS:-_COARSE_RADIUS]
    inside[inner] = usable[inner]
    spacing = max(0.8 * (inside.sum() / count) ** 0.5, 0.4 * side)
    corners = cv2.goodFeaturesToTrack(contrast, count, 0.02, spacing, mask=inside, blockSize=7)
    return np.empty((0, 2), int) if corners is None else corners.reshape(-1, 2).astype(int)


def _correlate(
    left: np.ndarray,
    right: np.ndarray,
    point: np.ndarray,
    radius: int,
    start: np.ndarray,
    search: tuple[int, int],
) -> np.ndarray | None:
    """Where the patch at `point` fits best, among the centres from `start` to `start + search`."""
    (x, y), (first_x, first_y) = point - radius, np.maximum(start - radius, 0)
    last_x, last_y = np.maximum(start + search + radius + 1, 0)
    patch, area = left[y : y + 2 * radius + 1, x : x + 2 * radius + 1], right[first_y:last_y, first_x:last_x]
    if min(area.shape) < 2 * radius + 3:
        return None
    scores = cv2.matchTemplate(area, patch, cv2.TM_CCOEFF_NORMED)
    _, peak, _, (column, row) = cv2.minMaxLoc(scores)
    if peak < _LEAST_CORRELATION or not (0 < column < scores.shape[1] - 1 and 0 < row < scores.shape[0] - 1):
        return None
    # The summit of the quadric through the peak's neighbours; an edge has none.
    (a, b, c), (d, e, f), (g, h, i) = scores[row - 1 : row + 2, column - 1 : column + 2].tolist()
    xx, yy, xy = 2 * e - d - f, 2 * e - b - h, (c + g - a - i) / 4
    determinant = xx * yy - xy * xy
    if determinant <= 0.04 * (xx + yy) ** 2:
        return None
    dx = (yy * (f - d) - xy * (h - b)) / (2 * determinant)
    dy = (xx * (h - b) - xy * (f - d)) / (2 * determinant)
    return np.array([first_x + radius + column + dx, first_y + radius + row + dy])


def _consensus(ties: Ties) -> Ties:
    """Ties at the commonest row offset whose disparity some of their neighbours share."""
    same_row = np.abs(ties.row_offset[:, None] - ties.row_offset) <= _ROW_TOLERANCE_PX
    usual = np.median(ties.row_offset[same_row[same_row.sum(1).argmax()]])
    ties = ties.select(np.abs(ties.row_offset - usual) <= _ROW_TOLERANCE_PX)
    distance = np.linalg.norm(ties.points[:, None] - ties.points, axis=-1)
    alike = np.abs(ties.disparity[:, None] - ties.disparity) <= 4 + 0.25 * np.minimum(distance, 160)
    nearest = distance.argsort(1)[:, 1:7]
    return ties.select(np.take_along_axis(alike, nearest, 1).sum(1) >= 3)
