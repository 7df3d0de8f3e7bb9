"""The commands and their options."""

from __future__ import annotations

from ifma.options import learning, scenes, scoring
from ifma.options.declaration import Command, Kind, Option, positional

LEFT = positional("left", "Left image", "A satellite image with its RPC camera model.")
RIGHT = positional("right", "Right image", "An image of the same place from another angle, with its RPC.")
DSM_OUTPUT = Option("output", Kind.RASTER_OUTPUT, "DSM", "The surface model: a GeoTIFF of heights in metres.")
RESOLUTION = Option(
    "resolution",
    Kind.NUMBER,
    "Cell size (m)",
    "The DSM's cell size in metres. By default it follows the images' ground sampling distance.",
    bounds=(0.05, 1000),
    advanced=True,
)
CRS = Option(
    "crs",
    Kind.CRS,
    "Output CRS",
    "A projected CRS for the DSM, such as EPSG:2154. By default, the scene's UTM zone.",
    advanced=True,
)
NO_FILL = Option(
    "no_fill",
    Kind.FLAG,
    "Leave holes unfilled",
    "Keep measured heights only: small holes and ground hidden behind buildings stay nodata.",
    default=False,
    advanced=True,
)
MODEL = Option(
    "model",
    Kind.MODEL,
    "Matcher",
    "'default' is the shipped network, 'sgm' and 'ncc' are classical; or give a .safetensors file.",
    default="default",
    suggestions=("default", "sgm", "ncc"),
    advanced=True,
)
DEVICE = Option(
    "device",
    Kind.TEXT,
    "Device",
    "'auto' takes CUDA when it is present; or give 'cpu', 'cuda' or 'cuda:N'.",
    default="auto",
    suggestions=("auto", "cpu", "cuda"),
    advanced=True,
)
MOST_DEFAULT_THREADS = 8
THREADS = Option(
    "threads",
    Kind.INTEGER,
    "Threads",
    f"How many cores to use; more take more memory. By default, up to {MOST_DEFAULT_THREADS}.",
    bounds=(1, 1024),
    advanced=True,
)
OVERWRITE = Option(
    "overwrite",
    Kind.FLAG,
    "Replace existing output",
    "Replace an existing output, once the new one is whole. An input is never replaced.",
    default=False,
)
RANGE = Option(
    "range",
    Kind.RANGE,
    "Disparity range (px)",
    "The least and greatest disparity, as left column minus right column. By default it is searched for.",
    bounds=(-100_000, 100_000),
    advanced=True,
)
POLARITY = Option(
    "polarity",
    Kind.CHOICE,
    "Polarity",
    "'positive' when disparity grows with height, 'negative' when it falls. 'auto' reads it from the images.",
    default="auto",
    suggestions=("auto", "positive", "negative"),
    advanced=True,
)
SIZE = Option("size", Kind.INTEGER, "Size (px)", "The width and height of each view.", 768, (128, 10_240))
MOST_VIEWS = 16
VIEWS = Option("views", Kind.INTEGER, "Views", "How many views to render.", 2, (2, MOST_VIEWS))
SEED = Option("seed", Kind.INTEGER, "Seed", "The same seed gives the same scene.", 0, (0, 2**31 - 1))

MAIN_COMMANDS = (
    Command(
        "dsm",
        "DSM from stereo images",
        "Turns two or more satellite images with RPCs into a surface model, with its uncertainty and an "
        "orthoimage.",
        (
            LEFT,
            RIGHT,
            scenes.MORE,
            scenes.AOI,
            scoring.REFERENCE_DSM,
            scoring.ALIGN_TO,
            scenes.GEOID,
            RESOLUTION,
            CRS,
            scenes.GRID_LIKE,
            scenes.DEM,
            scenes.MASK,
            scenes.NO_VENDOR_MASKS,
            scenes.RPC,
            scenes.BAND,
            NO_FILL,
            MODEL,
            learning.FOUNDATION,
            DEVICE,
            THREADS,
            scenes.SCHEDULER,
            scenes.DRY_RUN,
            OVERWRITE,
            DSM_OUTPUT,
        ),
    ),
    Command(
        "rectify",
        "Rectify a stereo pair",
        "Resamples two images with RPCs so that matching points share a row, ready for any matcher.",
        (
            LEFT,
            RIGHT,
            scenes.AOI,
            scoring.TRUTH_DSM,
            scoring.NO_REGISTER,
            scenes.NO_VENDOR_MASKS,
            scenes.RPC,
            scenes.BAND,
            THREADS,
            OVERWRITE,
            Option(
                "output",
                Kind.FOLDER_OUTPUT,
                "Rectified pair",
                "The folder for left.tif, right.tif, geometry.json and any truth.",
            ),
        ),
    ),
    Command(
        "match",
        "Match a rectified pair",
        "Finds each left pixel's disparity in a rectified pair, with its uncertainty.",
        (
            positional("left", "Left image", "The left image of a rectified pair. Disparity is on its grid."),
            positional("right", "Right image", "The right image of the pair, with as many rows as the left."),
            scoring.REFERENCE_DISPARITY,
            RANGE,
            POLARITY,
            MODEL,
            learning.FOUNDATION,
            DEVICE,
            THREADS,
            OVERWRITE,
            Option(
                "output",
                Kind.RASTER_OUTPUT,
                "Disparity",
                "A GeoTIFF of left column minus right column, in pixels.",
            ),
        ),
    ),
    Command(
        "triangulate",
        "DSM from a disparity map",
        "Turns any matcher's disparity for a rectified pair into a surface model.",
        (
            positional("disparity", "Disparity", "Left column minus right column, on the grid of left.tif."),
            positional("folder", "Rectified pair", "The folder that 'rectify' wrote.", Kind.FOLDER),
            scenes.GEOID,
            RESOLUTION,
            CRS,
            NO_FILL,
            THREADS,
            OVERWRITE,
            DSM_OUTPUT,
        ),
    ),
    Command(
        "evaluate",
        "Compare with a reference",
        "Scores any tool's DSM or disparity against a reference, region by region, and maps its errors.",
        (
            *scoring.EVALUATE_OPTIONS,
            THREADS,
            OVERWRITE,
            Option("output", Kind.FOLDER_OUTPUT, "Evaluation", "The folder for the maps, tables and report."),
        ),
    ),
    Command(
        "train",
        "Train a matcher",
        "Fine-tunes a model, or trains one from scratch, on pairs with true disparity.",
        (
            *learning.TRAIN_OPTIONS,
            DEVICE,
            THREADS,
            learning.RESTART,
            Option(
                "output",
                Kind.FOLDER_OUTPUT,
                "Run",
                "The folder for model.safetensors, the checkpoint and the log.",
            ),
        ),
    ),
    Command(
        "benchmark",
        "Benchmark matchers",
        "Scores models and the NCC and SGM baselines on a data set: tables, iteration curves and a GSD test.",
        (
            *learning.BENCHMARK_OPTIONS,
            DEVICE,
            THREADS,
            OVERWRITE,
            Option("output", Kind.FOLDER_OUTPUT, "Benchmark", "The folder for the tables and the report."),
        ),
    ),
    Command(
        "render",
        "Render a synthetic scene",
        "Renders views of a synthetic town, with RPCs and its true surface, to try the tools on.",
        (
            SIZE,
            VIEWS,
            SEED,
            OVERWRITE,
            Option(
                "output",
                Kind.FOLDER_OUTPUT,
                "Scene",
                "The folder for view_1.tif, view_2.tif and so on, and truth_dsm.tif.",
            ),
        ),
    ),
    Command(
        "doctor",
        "Check the installation",
        "Reports versions, devices and models, prepares the compiled code, and says what to mend.",
        (),
    ),
)
