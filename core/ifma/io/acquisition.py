"""When an image was taken."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timezone

from ifma.io.products import AIRBUS_NAME, MAXAR_NAME, PLANET_NAME

_MONTH_NAMES = "JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC"
_MONTHS = {name: f"{number:02}" for number, name in enumerate(_MONTH_NAMES.split("|"), 1)}
# What GDAL gives, and writes in a NITF, when it knows no date.
_PLACEHOLDERS = ("19700101", "20021216151629")


def acquired(name: str, tags: dict[str, str], imagery: dict[str, str]) -> datetime | None:
    """From GDAL's default and IMAGERY metadata, or else a vendor's file name. In UTC."""
    for stamp in _stamps(name, tags, imagery):
        digits = re.sub(r"\D", "", re.sub(_MONTH_NAMES, lambda month: _MONTHS[month[0]], stamp))[:14]
        if (
            len(digits) in (8, 14)
            and digits.startswith(("19", "20"))
            and not digits.startswith(_PLACEHOLDERS)
        ):
            with suppress(ValueError):
                return datetime.strptime(digits.ljust(14, "0"), "%Y%m%d%H%M%S").replace(tzinfo=timezone.utc)
    return None


def _stamps(name: str, tags: dict[str, str], imagery: dict[str, str]) -> Iterator[str]:
    """Each in the order year, month, day, time."""
    yield imagery.get("ACQUISITIONDATETIME", "")
    if day := tags.get("IMAGING_DATE"):
        yield day + tags.get("IMAGING_TIME", "")
    nitf = tags.get("NITF_IDATIM", "")
    older = re.fullmatch(r"(\d\d)(\d{6})Z([A-Z]{3})(\d\d)", nitf)
    yield older.expand(r"20\4\3\1\2") if older else nitf
    for pattern, century in ((AIRBUS_NAME, ""), (MAXAR_NAME, "20"), (PLANET_NAME, "")):
        if found := pattern.search(name):
            yield century + found[1]
    # A crop of an Airbus JPEG 2000 keeps the name of its strip, whose time is not each image's own.
    if strip := AIRBUS_NAME.search(tags.get("gml.root-instance", "")):
        yield strip[1][:8]
