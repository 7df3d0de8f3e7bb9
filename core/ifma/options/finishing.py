"""The options of `align`, `difference` and `export`."""

from __future__ import annotations

from dataclasses import replace

from ifma.options import scenes, scoring
from ifma.options.commands import OVERWRITE, THREADS
from ifma.options.declaration import Command, Kind, Option, positional

DSM = positional(
    "dsm", "DSM", "A surface model from any tool. Layers that IFMA Stereo wrote beside it are used too."
)
MAX_SHIFT = Option(
    "max_shift",
    Kind.NUMBER,
    "Largest shift (m)",
    "How far to search for the horizontal shift.",
    50,
    (1, 500),
    advanced=True,
)
_FIT_OPTIONS = (
    Option(
        "stable",
        Kind.RASTER,
        "Stable ground",
        "Fit only here: polygons, or a raster that is not 0 there. By default, stable ground is found.",
        advanced=True,
        any_layer=True,
    ),
    Option(
        "mask",
        Kind.FILES,
        "Unstable ground",
        "Do not fit here: polygons, or rasters that are not 0 there.",
        advanced=True,
        any_layer=True,
    ),
    Option(
        "tilt",
        Kind.FLAG,
        "Always fit a tilt",
        "By default a tilt is fitted only when it is clearly there.",
        False,
        advanced=True,
    ),
    Option("no_tilt", Kind.FLAG, "Never fit a tilt", "Only shift, in three axes.", False, advanced=True),
    MAX_SHIFT,
)
THRESHOLD = Option(
    "threshold",
    Kind.NUMBER,
    "Least change (m)",
    "Detect no change smaller than this. The uncertainties may ask for more.",
    0,
    (0, 1000),
)
CONFIDENCE = Option(
    "confidence",
    Kind.NUMBER,
    "Confidence (%)",
    "How sure a detected change must be.",
    99,
    (50, 99.99),
    advanced=True,
)

ALIGN = Command(
    "align",
    "Align a DSM",
    "Places a DSM on LiDAR, a global DEM or control points, with its layers and its images' RPCs.",
    (
        DSM,
        Option(
            "reference",
            Kind.RASTER,
            "Reference",
            f"Heights to place it on: {scoring.REFERENCE_FORMS}.",
            positional=True,
            any_layer=True,
        ),
        *_FIT_OPTIONS,
        Option(
            "keep_grid",
            Kind.FLAG,
            "Keep the cells",
            "Resample onto the DSM's own cells. By default the cells move, which loses no detail.",
            False,
            advanced=True,
        ),
        scoring.REFERENCE_UNIT,
        scoring.REFERENCE_CRS,
        scoring.HEIGHT_FIELD,
        scoring.GEOID_GRID,
        THREADS,
        OVERWRITE,
        Option(
            "output",
            Kind.RASTER_OUTPUT,
            "Aligned DSM",
            "The moved surface model: a GeoTIFF of heights in metres.",
        ),
    ),
)
DIFFERENCE = Command(
    "difference",
    "Height change between two dates",
    "Aligns two DSMs on stable ground, maps the change that exceeds their errors, and measures it in "
    "polygons.",
    (
        positional("before", "Earlier DSM", "The surface before, from any tool. It stays in its place."),
        positional("after", "Later DSM", "The surface after. It is aligned to the earlier one."),
        Option(
            "zones", Kind.VECTOR, "Polygons", "Buildings, a quarry or any others, to measure the change in."
        ),
        Option(
            "zone_field",
            Kind.FIELD,
            "Join polygons by",
            "Polygons with one value in this field are measured together. By default, each apart.",
            advanced=True,
        ),
        THRESHOLD,
        CONFIDENCE,
        Option(
            "no_align", Kind.FLAG, "Skip alignment", "Take both DSMs where they lie.", False, advanced=True
        ),
        *_FIT_OPTIONS,
        scoring.GEOID_GRID,
        THREADS,
        OVERWRITE,
        Option(
            "output",
            Kind.RASTER_OUTPUT,
            "Height change",
            "A GeoTIFF of the later heights less the earlier, in metres.",
        ),
    ),
)
EXPORT = Command(
    "export",
    "Export a DSM",
    "Writes a DSM in another CRS, datum or resolution, as a coloured point cloud, or as height above the "
    "ground.",
    (
        DSM,
        Option(
            "crs",
            Kind.CRS,
            "Output CRS",
            "Any CRS for the region. A compound one, such as EPSG:2236+6360, sets the heights' datum and "
            "unit too. By default, the DSM's.",
        ),
        Option(
            "resolution",
            Kind.NUMBER,
            "Cell size (m)",
            "In metres, whatever the CRS's unit. By default, the DSM's.",
            bounds=(0.01, 10_000),
        ),
        replace(
            scenes.GEOID,
            help="'ellipsoid', or a geoid: EGM96, EGM2008, a vertical CRS such as EPSG:5720, or a grid "
            "file. By default, the DSM's datum.",
        ),
        Option(
            "from_geoid",
            Kind.TEXT,
            "The DSM's heights are above",
            "For a DSM that does not say, or whose geoid PROJ lacks: 'ellipsoid', a geoid's name, or its "
            "grid file.",
            advanced=True,
        ),
        Option(
            "above_ground",
            Kind.FLAG,
            "Height above the ground",
            "Subtract the terrain, which is extracted from the DSM unless one is given.",
            False,
        ),
        Option(
            "terrain",
            Kind.RASTER,
            "Terrain model",
            "Write the height above this ground: a raster, a folder of tiles, or the ground class of LAS "
            "or LAZ files.",
            any_layer=True,
        ),
        Option(
            "colour",
            Kind.RASTER,
            "Colours from",
            "An orthoimage to colour a point cloud. By default, the image that the DSM was made from.",
            advanced=True,
        ),
        replace(scenes.GRID_LIKE, help="A raster whose CRS, cells and extent the output takes."),
        Option(
            "no_fill",
            Kind.FLAG,
            "Leave out filled cells",
            "Keep measured heights only.",
            False,
            advanced=True,
        ),
        THREADS,
        OVERWRITE,
        Option(
            "output",
            Kind.FILE_OUTPUT,
            "Exported file",
            "A name that ends in .tif for a Cloud Optimized GeoTIFF, or in .laz or .las for a point cloud.",
            suggestions=("GeoTIFF (*.tif *.tiff)", "Point cloud (*.laz *.las)"),
        ),
    ),
)
FINISHING_COMMANDS: tuple[Command, ...] = (ALIGN, DIFFERENCE, EXPORT)
