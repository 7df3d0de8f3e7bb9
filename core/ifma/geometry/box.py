"""Rectangles of pixels, and affine maps between pixel grids as 3 x 3 matrices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")


def transform(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def translation(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


@dataclass(frozen=True)
class Box:
    """Columns `left` to `right - 1` and rows `top` to `bottom - 1`."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, points: np.ndarray) -> Box:
        """The least box that holds `N x 2` (column, row) points."""
        low, high = np.floor(points.min(0) + 1e-6), np.ceil(points.max(0) - 1e-6) + 1
        return cls(*(int(edge) for edge in (*low, *high)))

    @classmethod
    def square_at(cls, centre: np.ndarray, side: int) -> Box:
        return cls(0, 0, side, side).moved(*(centre - (side - 1) / 2).round().astype(int).tolist())

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def area(self) -> int:
        return max(self.width, 0) * max(self.height, 0)

    @property
    def centre(self) -> np.ndarray:
        return np.array([self.left + self.right - 1, self.top + self.bottom - 1]) / 2

    @property
    def corners(self) -> np.ndarray:
        return self.lattice(2)[[0, 1, 3, 2]]

    def lattice(self, count: int) -> np.ndarray:
        """`count` x `count` (column, row) points from corner to corner."""
        axes = np.linspace(self.left, self.right - 1, count), np.linspace(self.top, self.bottom - 1, count)
        return np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)

    def grown(self, margin: int) -> Box:
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def moved(self, columns: int, rows: int) -> Box:
        return Box(self.left + columns, self.top + rows, self.right + columns, self.bottom + rows)

    def mirrored(self) -> Box:
        """Where these pixels go when columns are negated."""
        return Box(1 - self.right, self.top, 1 - self.left, self.bottom)

    def padded_to(self, multiple: int) -> Box:
        """Grown on both sides until both lengths divide by `multiple`."""
        wider, taller = -self.width % multiple, -self.height % multiple
        left, top = self.left - wider // 2, self.top - taller // 2
        return Box(left, top, left + self.width + wider, top + self.height + taller)

    def __and__(self, other: Box) -> Box:
        left, top = max(self.left, other.left), max(self.top, other.top)
        return Box(
            left, top, max(min(self.right, other.right), left), max(min(self.bottom, other.bottom), top)
        )

    def __or__(self, other: Box) -> Box:
        return Box.around(np.concatenate([self.corners, other.corners]))

    def within(self, outer: Box) -> tuple[slice, slice]:
        """This box's rows and columns in an array that covers `outer`."""
        top, left = self.top - outer.top, self.left - outer.left
        return slice(top, top + self.height), slice(left, left + self.width)

    def tiles(self, largest: int) -> list[Box]:
        """Equal parts, at most `largest` on a side."""
        return self.split(-(-self.width // largest), -(-self.height // largest))

    def split(self, columns: int, rows: int) -> list[Box]:
        xs = np.linspace(self.left, self.right, columns + 1).round().astype(int).tolist()
        ys = np.linspace(self.top, self.bottom, rows + 1).round().astype(int).tolist()
        return [Box(xs[x], ys[y], xs[x + 1], ys[y + 1]) for y in range(rows) for x in range(columns)]


def scattered(items: Sequence[Item]) -> list[Item]:
    """An order in which any first few are spread over the whole."""
    return [items[index] for index in np.argsort(np.arange(len(items)) * 0.618034 % 1)]
