"""The options that compare a result with a reference."""

from __future__ import annotations

from ifma.options.declaration import Kind, Option, positional

REFERENCE_FORMS = "a raster, a folder of tiles, LAS or LAZ files, or points as a vector layer or CSV"
REFERENCE_DSM = Option(
    "reference",
    Kind.RASTER,
    "Reference DSM",
    f"True heights: {REFERENCE_FORMS}. The DSM is then scored against them, in a folder beside it.",
    any_layer=True,
)
ALIGN_TO = Option(
    "align_to",
    Kind.RASTER,
    "Align to",
    f"LiDAR, a global DEM or control points to place the DSM on: {REFERENCE_FORMS}. Corrected RPCs are "
    "saved too.",
    any_layer=True,
)
REFERENCE_DISPARITY = Option(
    "reference",
    Kind.RASTER,
    "Reference disparity",
    "True disparity on the left image's grid. The result is then scored, in a folder beside it.",
)
TRUTH_DSM = Option(
    "reference",
    Kind.RASTER,
    "Reference DSM",
    "True heights, such as LiDAR, to turn into true disparity (truth.tif) and occlusion.tif.",
)
NO_REGISTER = Option(
    "no_register",
    Kind.FLAG,
    "Skip registration",
    "Take the reference DSM where it lies, without finding a shift and a height offset.",
    default=False,
    advanced=True,
)
KIND = Option(
    "kind",
    Kind.CHOICE,
    "Kind of rasters",
    "'auto' tells DSMs from disparities by their units and georeferencing.",
    default="auto",
    suggestions=("auto", "dsm", "disparity"),
    advanced=True,
)
REFERENCE_UNIT = Option(
    "reference_unit",
    Kind.CHOICE,
    "Reference's height unit",
    "'auto' takes the unit that the reference DSM declares, or else metres.",
    default="auto",
    suggestions=("auto", "m", "ft", "us-ft"),
    advanced=True,
)
REFERENCE_CRS = Option(
    "reference_crs",
    Kind.CRS,
    "Reference's CRS",
    "For a reference that states none, or not its heights' datum: such as EPSG:2236+6360, or "
    "EPSG:4326+5773 for SRTM.",
    advanced=True,
)
HEIGHT_FIELD = Option(
    "height_field",
    Kind.TEXT,
    "Points' height field",
    "The column of the points' heights. By default their Z, or a column such as z, height or elevation.",
    advanced=True,
)
GEOID_GRID = Option(
    "geoid",
    Kind.FILE,
    "Geoid grid",
    "A grid of geoid heights, for the DSM that is not ellipsoidal. By default, PROJ's for its datum.",
    advanced=True,
)
PALETTE = Option(
    "palette",
    Kind.CHOICE,
    "Colours",
    "The error maps' colours: the paper's, or ones that are safe for colour-blind readers.",
    default="paper",
    suggestions=("paper", "colour-blind"),
)


def _threshold(name: str, label: str, help: str, default: float, bounds: tuple[float, float]) -> Option:
    return Option(name, Kind.NUMBER, label, help, default, bounds, advanced=True)


TEXTURELESS_BELOW = _threshold(
    "textureless_below",
    "Texture-less below",
    "The deviation of grey, stretched from 0 to 1, under which a pixel's surroundings are texture-less.",
    0.02,
    (0, 1),
)
REPETITIVE_ABOVE = _threshold(
    "repetitive_above",
    "Repetitive above",
    "The correlation with the image's own shifts over which a texture is repetitive.",
    0.75,
    (0, 1),
)
DISCONTINUITY_ABOVE = _threshold(
    "discontinuity_above",
    "Discontinuity above",
    "The step in the reference that is a discontinuity: pixels of disparity, or metres of height.",
    3,
    (0, 1000),
)
CHANGE_BELOW = _threshold(
    "change_below",
    "Change below",
    "The correlation between the two images under which the ground has changed.",
    0.2,
    (-1, 1),
)

EVALUATE_OPTIONS = (
    positional("prediction", "Result", "A DSM or a disparity map, from any tool."),
    Option(
        "reference",
        Kind.RASTER,
        "Reference",
        f"True heights as {REFERENCE_FORMS}; or true disparity on the result's grid.",
        positional=True,
        any_layer=True,
    ),
    Option(
        "left",
        Kind.RASTER,
        "Left image",
        "For finding hard regions: the rectified left image, or for a DSM an RPC image or an orthoimage. "
        "By default, the one that IFMA Stereo made the result from.",
    ),
    Option("right", Kind.RASTER, "Right image", "The pair's other image, for finding what changed."),
    Option("classes", Kind.RASTER, "Classes", "A raster of whole numbers. Each class is scored apart."),
    Option(
        "exclude",
        Kind.TEXT,
        "Classes to leave out",
        "Values or names of classes that count in no figure, with commas between, such as 5,9.",
        advanced=True,
    ),
    Option("zones", Kind.VECTOR, "Zones", "Polygons to score apart."),
    Option(
        "zone_field",
        Kind.FIELD,
        "Zone field",
        "Polygons with one value in this field form one zone. By default the field 'name' if there is one; "
        "otherwise each polygon is a zone.",
    ),
    Option(
        "heights",
        Kind.RASTER,
        "Above-ground heights",
        "For a disparity: metres above the ground on its grid, to score it in metres too.",
        advanced=True,
    ),
    PALETTE,
    KIND,
    NO_REGISTER,
    REFERENCE_UNIT,
    REFERENCE_CRS,
    HEIGHT_FIELD,
    GEOID_GRID,
    TEXTURELESS_BELOW,
    REPETITIVE_ABOVE,
    DISCONTINUITY_ABOVE,
    CHANGE_BELOW,
)
