"""How vendors lay out a delivery: its folder, its index file, and the pieces of a large image."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ifma.errors import InputError
from ifma.io.opening import MOST_SIDE_PX
from ifma.io.sidecars import beside, reading, settings_in, xml_in

# Each vendor's file names, which hold the time of acquisition.
AIRBUS_NAME = re.compile(r"(?:PHR1[AB]|PNEO\d|SPOT[67])_(?:[A-Z-]+_)?(\d{14})\d_")
MAXAR_NAME = re.compile(r"(\d\d[A-Z]{3}\d{8})-[A-Z][123][A-Z]{2}")
PLANET_NAME = re.compile(r"^(\d{8}_\d{6})_(?:(?:\d\d?_)?[0-9a-f]{4}|ssc?\d+\w*?)(?=_)")

_PIECE = re.compile(r"_R(\d{1,3})C(\d{1,3})", re.IGNORECASE)
_INDEX = re.compile(r"DIM_.*\.XML|[^.].*\.TIL", re.IGNORECASE)
_RASTER = re.compile(r"(?!.*_udm)[^.].*\.(tiff?|ntf|nitf|jp2)", re.IGNORECASE)
_DEEPEST_FOLDER = 4
_MOST_FILES = 5000
_REMEDY = "Restore it from the delivery."


@dataclass(frozen=True)
class Product:
    """`index` is the DIM_*.XML or .TIL; `corner_px` is the column and row where a piece starts."""

    index: Path
    rpc: Path | None
    corner_px: tuple[int, int] = (0, 0)

    def __post_init__(self) -> None:
        if not all(0 <= offset < MOST_SIDE_PX for offset in self.corner_px):
            raise ValueError("it puts the piece outside any scene")


def image_in(path: Path) -> Path:
    """The one image in a folder. Any other path is itself."""
    if not path.is_dir():
        return path
    levels = (file for depth in range(_DEEPEST_FOLDER + 1) for file in path.glob("*/" * depth + "*"))
    files = sorted(islice(levels, _MOST_FILES))
    found = [file for file in files if _INDEX.fullmatch(file.name)]
    found = found or [file for file in files if _RASTER.fullmatch(file.name)]
    if len(found) != 1:
        names = ", ".join(str(file.relative_to(path)) for file in found[:6]) or "none"
        raise InputError(f"{path} is a folder that does not hold just one image ({names}). Give the file.")
    return found[0]


def product_of(path: Path) -> Product | None:
    """None unless the file is an index, or a piece with its index beside it."""
    piece = _PIECE.search(path.stem)
    whole = path.with_name(_PIECE.sub("", path.stem) + path.suffix) if piece else path
    if path.name.upper().startswith(("DIM_", "IMG_")):
        # Pléiades Neo puts the bands of each piece after the product's name.
        names = whole.stem[4:], whole.stem[4:].rpartition("_")[0]
        for name in names:
            if index := beside(path.with_name(f"DIM_{name}.XML"), ".XML"):
                return _dimap(index, path, piece)
    if piece and (index := beside(whole, ".TIL")):
        return _maxar(index, path)
    return None


def is_later_piece(path: Path) -> bool:
    """Whether the name is that of a piece which does not start at its scene's corner."""
    piece = _PIECE.search(path.stem)
    return piece is not None and max(map(int, piece.groups())) > 1


def _dimap(index: Path, path: Path, piece: re.Match | None) -> Product | None:
    rpc = beside(index.with_name("RPC_" + index.name[4:]), ".XML")
    with reading(index, "list of pieces", _REMEDY):
        root = xml_in(index)
        listed = [index.name] + [file.get("href", "") for file in root.iter("DATA_FILE_PATH")]
        if path.name.upper() not in (Path(name).name.upper() for name in listed):
            return None  # Such as a crop that was saved beside its source.
        tiling = root.find(".//Regular_Tiling")
        if tiling is None:
            return Product(index, rpc)
        if any(int(overlap.text or 0) for overlap in tiling if overlap.tag.startswith("OVERLAP_")):
            raise InputError(
                f"{index} has pieces that overlap, which GDAL cannot place. Join them into one image, and "
                "give the product's RPC_*.XML with --rpc."
            )
        if not piece:
            return Product(index, rpc)
        size, (row, column) = tiling.findall("NTILES_SIZE")[0].attrib, map(int, piece.groups())
        return Product(index, rpc, ((column - 1) * int(size["ncols"]), (row - 1) * int(size["nrows"])))


def _maxar(index: Path, piece: Path) -> Product:
    with reading(index, f"entry for {piece.name}", _REMEDY):
        group: dict[str, str] = {}
        for name, value in settings_in(index):
            group[name] = value
            if name == "END_GROUP":
                if Path(group["FILENAME"]).stem.upper() == piece.stem.upper():
                    corner = int(group["ULCOLOFFSET"]), int(group["ULROWOFFSET"])
                    return Product(index, beside(index, ".RPB", ".XML"), corner)
                group = {}
        raise ValueError("it is not listed")
