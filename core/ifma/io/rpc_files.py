"""RPC files of any vendor, recognised by their content."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element  # nosec B405

import numpy as np
from rasterio.io import DatasetReader

from ifma.errors import InputError
from ifma.geometry.rpc import Rpc
from ifma.io.opening import check_photograph, files_of, open_raster
from ifma.io.sidecars import reading, settings_in, xml_in

_REMEDY = "Give an RPB, _RPC.TXT, Maxar XML, DIMAP RPC_*.XML or .geom file, or an image that carries its RPC."
_UNIT = re.compile(r"(pixel|degree|meter|metre)s?", re.IGNORECASE)
_ADJUSTMENT = re.compile(r"ADJUSTMENT\d+\.ADJPARAM\d+\.(PARAMETER|CENTER)")
_TERMS = 20


@dataclass(frozen=True)
class StatedRpc:
    """`size_px` is the width and height of the image that it is for, if the file says.

    `for_scene` means that by the format's own rule it stays the whole scene's when the image is cropped.
    """

    camera: Rpc
    files: tuple[Path, ...]
    size_px: np.ndarray | None = None
    for_scene: bool = False


def read_rpc(path: Path) -> StatedRpc:
    """Integers are pixel centres from 0 in the result, whatever they are in the file."""
    if not path.is_file():
        raise InputError(f"{path} does not exist, or is not a file. {_REMEDY}")
    with reading(path, "RPC", _REMEDY):
        with path.open("rb") as file:
            head = file.read(4096)
        if not head:
            raise ValueError("it is empty")
        if b"\0" in head or head.startswith((b"NITF", b"NSIF")) or path.suffix.upper() == ".TIL":
            return _of_raster(path)
        if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            return _of_xml(path, xml_in(path))
        fields = _Fields(settings_in(path))
        size = fields.pair("NUMBER_SAMPLES", "NUMBER_LINES")
        return StatedRpc(fields.camera(), (path,), size, fields.has("LINE_NUM_COEFF_00"))


def carried_rpc(dataset: DatasetReader) -> Rpc:
    """The RPC that GDAL found, which already counts from 0. Raises ValueError if it is incomplete."""
    return _Fields(dataset.tags(ns="RPC").items()).camera()


def _of_raster(path: Path) -> StatedRpc:
    try:
        dataset = open_raster(path)
    except InputError as error:
        raise ValueError("it is neither UTF-8 text nor an image that can be opened") from error
    with dataset:
        check_photograph(path, dataset)
        return StatedRpc(carried_rpc(dataset), tuple(files_of(dataset)), np.array(dataset.shape[::-1]))


def _of_xml(path: Path, root: Element) -> StatedRpc:
    if root.tag == "VRTDataset" or root.find("Raster_Data") is not None:
        return _of_raster(path)
    if root.find(".//RPB") is not None:
        size = _leaves(root, "IMD/*").pair("NUMCOLUMNS", "NUMROWS")
        return StatedRpc(_leaves(root, ".//RPB//*").camera(), (path,), size)
    model, form = root.find(".//Global_RFM"), root.find(".//METADATA_FORMAT")
    if model is None or form is None:
        raise ValueError("it is XML, but neither Maxar's nor a DIMAP RPC")
    origin = {"2": 1, "3": 0}.get(form.get("version", "")[:1])
    if origin is None:
        raise ValueError(f"DIMAP version {form.get('version')} is not known")
    # The model from image to ground has coefficients of the same names.
    fields = _leaves(model, "Inverse_Model/*", "GroundtoImage_Values/*", "RFM_Validity//*")
    first, last = fields.pair("FIRST_COL", "FIRST_ROW"), fields.pair("LAST_COL", "LAST_ROW")
    size = None if first is None or last is None else last - first + 1
    return StatedRpc(fields.camera().shifted(np.full(2, -origin)), (path,), size)


def _leaves(root: Element, *patterns: str) -> _Fields:
    return _Fields((leaf.tag, leaf.text or "") for pattern in patterns for leaf in root.iterfind(pattern))


class _Fields:
    """Values by name, in which lineOffset is LINE_OFF and sampNumCoef is SAMP_NUM_COEFF."""

    def __init__(self, settings: Iterable[tuple[str, str]]) -> None:
        self._values: dict[str, set[str]] = defaultdict(set)
        for name, value in settings:
            self._values[self._key(name)].add(value.strip())

    @staticmethod
    def _key(name: str) -> str:
        return name.upper().replace("_", "").replace("OFFSET", "OFF").replace("COEFF", "COEF")

    def has(self, name: str) -> bool:
        return self._key(name) in self._values

    def numbers(self, name: str, count: int = 1) -> list[float]:
        if not self.has(name):
            raise ValueError(f"{name} is missing")
        text, *others = self._values[self._key(name)]
        if others:
            raise ValueError(f"{name} has several values")
        words = text.replace(",", " ").split(maxsplit=count + 1)
        if words and _UNIT.fullmatch(words[-1]):
            words.pop()
        try:
            numbers = [float(word) for word in words]
        except ValueError:
            numbers = []
        if len(numbers) != count or not np.isfinite(numbers).all():
            raise ValueError(f"{name} is {text[:40]!r}, not {count} number(s) with a decimal point")
        return numbers

    def pair(self, first: str, second: str) -> np.ndarray | None:
        return np.array(self.numbers(first) + self.numbers(second)) if self.has(first) else None

    def _polynomial(self, name: str) -> list[float]:
        if self.has(name):
            return self.numbers(name, _TERMS)
        from_zero = self.has(f"{name}_00")
        terms = (f"{name}_{term:02}" if from_zero else f"{name}_{term + 1}" for term in range(_TERMS))
        return [self.numbers(term)[0] for term in terms]

    def camera(self) -> Rpc:
        for name, usual in (("SPEC_ID", "RPC00B"), ("POLYNOMIAL_FORMAT", "B")):
            if any(value.upper() != usual for value in self._values.get(self._key(name), ())):
                raise ValueError(f"its {name} is not {usual}, so its terms are in another order")
        if any(self.numbers(name)[0] for name in self._values if _ADJUSTMENT.fullmatch(name)):
            raise ValueError("it has OSSIM adjustments, which are not applied")
        normalisers = [
            np.array([self.numbers(f"{axis}_{kind}")[0] for axis in axes])
            for axes in (("LONG", "LAT", "HEIGHT"), ("SAMP", "LINE"))
            for kind in ("OFF", "SCALE")
        ]
        polynomials = [
            np.transpose([self._polynomial(f"{axis}_{part}_COEFF") for axis in ("SAMP", "LINE")])
            for part in ("NUM", "DEN")
        ]
        return Rpc(*normalisers, *polynomials)
