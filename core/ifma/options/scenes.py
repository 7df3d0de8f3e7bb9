"""The options that say which pixels to use, and where on the ground."""

from __future__ import annotations

from ifma.options.declaration import Kind, Option

MORE = Option(
    "more",
    Kind.RASTERS,
    "More images",
    "Further views of the same place. Good pairs are then chosen, and fused.",
    positional=True,
)
AOI = Option(
    "aoi",
    Kind.AREA,
    "Area of interest",
    "Only this ground: a polygon file, or west,south,east,north in degrees. By default, the whole overlap.",
)
GEOID = Option(
    "geoid",
    Kind.TEXT,
    "Heights above",
    "A geoid: EGM96, EGM2008, a vertical CRS such as EPSG:5720, or a grid file. By default, the WGS84 "
    "ellipsoid.",
    suggestions=("ellipsoid", "EGM96", "EGM2008"),
)
GRID_LIKE = Option(
    "grid_like",
    Kind.RASTER,
    "Cells like",
    "A projected raster whose CRS, cells and extent the DSM takes.",
    advanced=True,
)
DEM = Option(
    "dem",
    Kind.RASTER,
    "DEM",
    "Rough terrain heights. They only narrow the search, which helps in high mountains.",
    advanced=True,
)
MASK = Option(
    "mask",
    Kind.FILES,
    "Masks",
    "Water or cloud to leave out: polygons, or rasters that are not 0 there. A raster on an image's own "
    "pixels "
    "masks that image; anything else masks the ground. What 'masks' wrote masks its water.",
    advanced=True,
    any_layer=True,
)
NO_VENDOR_MASKS = Option(
    "no_vendor_masks",
    Kind.FLAG,
    "Ignore delivered masks",
    "Do not apply the vendor's cloud masks.",
    False,
    advanced=True,
)
RPC = Option(
    "rpc", Kind.FILES, "RPC files", "One for each image, in their order, in any vendor's form.", advanced=True
)
BAND = Option(
    "band",
    Kind.INTEGER,
    "Band",
    "The one band to match, counting from 1. By default, the visible ones.",
    bounds=(1, 1000),
    advanced=True,
)
SCHEDULER = Option(
    "scheduler",
    Kind.TEXT,
    "Dask scheduler",
    "The address of a cluster that shares the files, to match on.",
    advanced=True,
)
DRY_RUN = Option(
    "dry_run",
    Kind.FLAG,
    "Only estimate",
    "Show the footprints, overlap, angles, precision, time and memory, without matching or writing anything.",
    False,
)
