"""The options of `masks` and `seasons`. `adapt` shares those that choose a source."""

from __future__ import annotations

from ifma.options.declaration import Command, Kind, Option

BUILT_IN, GEMINI = "built-in", "gemini"

COVER_MODEL = Option(
    "cover_model",
    Kind.TEXT,
    "Land-cover model",
    "'default' is the shipped one; or give a SegFormer's hub name or folder.",
    default="default",
    advanced=True,
)


def _layer(name: str) -> Option:
    return Option(
        name,
        Kind.VECTOR,
        f"Known {name}",
        f"Polygons that replace the {name} found otherwise. Outside QGIS, also a raster that is not 0 there.",
        advanced=True,
    )


COVER_OPTIONS = (
    COVER_MODEL,
    Option(
        "cover_folder",
        Kind.FOLDER,
        "Or, a folder of masks",
        "In place of a model: what 'masks' wrote, or the SeasonStereo data set's segmentation folders.",
        advanced=True,
    ),
    Option(
        "cover_raster",
        Kind.RASTER,
        "Or, a raster of classes",
        "In place of a model: a land-cover map, or classes on the image's own pixels.",
        advanced=True,
    ),
    Option(
        "cover_classes",
        Kind.TEXT,
        "Class mapping",
        "A SegFormer's or a raster's classes, such as water=6,trees=5+7,buildings=8. By default, a "
        "SegFormer's "
        "go by their names, and a raster's are 1, 2 and 3.",
        advanced=True,
    ),
    *map(_layer, ("water", "trees", "buildings")),
)

EDITOR = Option(
    "editor",
    Kind.CHOICE,
    "Seasons made by",
    f"'{BUILT_IN}' is offline. '{GEMINI}' uploads your imagery to Google and costs money; it reads its key "
    "from the environment variable GEMINI_API_KEY.",
    default=BUILT_IN,
    suggestions=(BUILT_IN, GEMINI),
)
EDITOR_MODEL = Option(
    "editor_model",
    Kind.TEXT,
    "Gemini model",
    "The hosted model that edits the images.",
    default="gemini-3-pro-image",
    advanced=True,
)
MOST_UPLOADS = Option(
    "most_uploads",
    Kind.INTEGER,
    "Upload at most (images)",
    "A run that would send more images than this to Gemini stops before it sends any.",
    default=100,
    bounds=(0, 10**6),
    advanced=True,
)
SEASON_OPTIONS = (
    EDITOR,
    EDITOR_MODEL,
    MOST_UPLOADS,
    Option(
        "variants",
        Kind.FOLDER,
        "Or, a folder of variants",
        "Variants made elsewhere, on their image's pixels and named like IMAGE_winter.tif or "
        "IMAGE_WINTER.png.",
        advanced=True,
    ),
)

APPEARANCE_COMMANDS: tuple[Command, ...] = ()
