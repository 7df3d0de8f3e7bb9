"""The options of `masks` and `seasons`. `adapt` shares those that choose a source."""

from __future__ import annotations

from dataclasses import replace

from ifma.options import scenes
from ifma.options.commands import DEVICE, OVERWRITE, THREADS
from ifma.options.declaration import Command, Kind, Option, positional
from ifma.options.learning import SEED

BUILT_IN, GEMINI = "built-in", "gemini"
SEASONS = ("spring", "summer", "autumn", "winter")
# In the order of their codes, from 1.
COVER_COLOURS = {"water": (30, 110, 255), "trees": (20, 190, 60), "buildings": (240, 50, 40)}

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
    *map(_layer, COVER_COLOURS),
)

EDITOR = Option(
    "editor",
    Kind.CHOICE,
    "Seasons made by",
    f"'{BUILT_IN}' is offline. '{GEMINI}' uploads your imagery to Google and costs money; it reads its key "
    "from the environment variable GEMINI_API_KEY, or in QGIS from the parameter 'Gemini key'.",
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

_IMAGES = (
    positional("image", "Image", "A satellite image: with its RPC, on a map, or rectified."),
    replace(scenes.MORE, help="Further images, each with outputs of its own."),
)
_DSM = Option("dsm", Kind.RASTER, "DSM", "Places land cover that is on a map onto an image with an RPC.")
_OPENING = (
    Option(
        "pixel_size",
        Kind.NUMBER,
        "Pixel size (m)",
        "The size of the images' pixels on the ground. By default, from their RPC or CRS, or else 0.5.",
        bounds=(0.05, 30),
        advanced=True,
    ),
    scenes.RPC,
    replace(scenes.BAND, help="The one band to use, counting from 1. By default, the visible ones."),
    DEVICE,
    THREADS,
    OVERWRITE,
)

APPEARANCE_COMMANDS = (
    Command(
        "masks",
        "Find water, trees and buildings",
        "Marks water (1), trees (2) and buildings (3) on each image's own pixels.",
        (
            *_IMAGES,
            *COVER_OPTIONS,
            replace(_DSM, advanced=True),
            *_OPENING,
            Option("output", Kind.FOLDER_OUTPUT, "Masks", "The folder for each IMAGE_cover.tif."),
        ),
    ),
    Command(
        "seasons",
        "Make seasonal variants",
        "Shows each image in spring, summer, autumn and winter, and checks that its geometry is unchanged.",
        (
            *_IMAGES,
            replace(_DSM, help="Heights to recast shadows from, and to place land cover that is on a map."),
            *SEASON_OPTIONS,
            replace(
                scenes.DRY_RUN,
                label="Only count uploads",
                help="Say how many images would be sent to a hosted editor, without sending or writing any.",
            ),
            *COVER_OPTIONS,
            replace(SEED, help="The same seed gives the same variants."),
            *_OPENING,
            Option(
                "output", Kind.FOLDER_OUTPUT, "Variants", "The folder for each IMAGE_spring.tif and so on."
            ),
        ),
    ),
)
