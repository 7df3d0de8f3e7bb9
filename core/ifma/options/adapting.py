"""The options of `curate` and `adapt`."""

from __future__ import annotations

from ifma.options import learning, scenes
from ifma.options.appearance import COVER_OPTIONS, SEASON_OPTIONS
from ifma.options.commands import DEVICE, OVERWRITE, THREADS
from ifma.options.declaration import Command, Kind, Option

NO_EMBEDDING = "none"
USUAL_MINUTES = 10
_IMAGES = Option(
    "images",
    Kind.RASTERS,
    "Images",
    "Two or more images of one place, with RPCs; the more dates the better. Or one folder of them.",
    positional=True,
)
FOLDER = Option(
    "folder",
    Kind.FOLDER,
    "Or, a folder",
    "Of images with RPCs; or of rectified pairs, with 'left' and 'right' in their names or their folders'.",
)
MODEL = Option(
    "model",
    Kind.MODEL,
    "Start from",
    "'default' or a .safetensors file.",
    default="default",
    suggestions=("default",),
)
TEACHER = Option(
    "teacher",
    Kind.TEXT,
    "Teacher",
    "'fused' is the starting model at its strongest. Or give 'default', a .safetensors or .onnx file, or a "
    "folder of disparity files named as the rectified pairs are.",
    default="fused",
    suggestions=("fused", "default"),
    advanced=True,
)
EMBEDDING = Option(
    "embedding",
    Kind.TEXT,
    "DINO model",
    f"A DINOv2 or DINOv3 hub name or folder, to rank the pairs with. '{NO_EMBEDDING}' needs no download.",
    default="facebook/dinov2-small",
    suggestions=("facebook/dinov2-small", "facebook/dinov3-vitl16-pretrain-sat493m", NO_EMBEDDING),
    advanced=True,
)
_INPUTS = (_IMAGES, FOLDER, scenes.AOI, MODEL, TEACHER, EMBEDDING)
_READING = (scenes.NO_VENDOR_MASKS, scenes.RPC, scenes.BAND, learning.FOUNDATION, DEVICE, THREADS)
MINUTES = Option(
    "minutes",
    Kind.NUMBER,
    "Minutes",
    f"How long the whole run may take. With no budget, {USUAL_MINUTES}, or the published preset's steps.",
    bounds=(0.01, 10**6),
)
STEPS = Option(
    "steps", Kind.INTEGER, "Steps", "How many training steps to take.", bounds=(1, 10**8), advanced=True
)
PRESET = Option(
    "preset",
    Kind.CHOICE,
    "Preset",
    "'published' has SeasonStereo's crops, optimiser and schedule. 'auto' suits the network.",
    default="auto",
    suggestions=("auto", "published"),
    advanced=True,
)
SUBSET = Option(
    "subset",
    Kind.CHOICE,
    "Appearances",
    "'S1' is the real pairs; 'S2' adds four of one season, and 'S3' two of one and two of different seasons. "
    "'all' is the 25 combinations, and 'auto' those with the real pair half of the time.",
    default="auto",
    suggestions=("auto", "S1", "S2", "S3", "all"),
    advanced=True,
)
LOSS = Option(
    "loss",
    Kind.CHOICE,
    "Loss",
    "'b' is the teacher's term alone, and 'a' the same on true disparity files. 'c' adds the photometric "
    "term, and 'd' smoothness too.",
    default="d",
    suggestions=("a", "b", "c", "d"),
    advanced=True,
)

ADAPTING_COMMANDS = (
    Command(
        "curate",
        "Curate stereo pairs",
        "Forms pairs from multi-date images, ranks them by how well they match, and labels the good ones.",
        (
            *_INPUTS,
            Option("no_labels", Kind.FLAG, "Only rank", "Write only the table and the contact sheet.", False),
            *_READING,
            OVERWRITE,
            Option(
                "output",
                Kind.FOLDER_OUTPUT,
                "Curation",
                "The folder for the table, the contact sheet and the pairs.",
            ),
        ),
    ),
    Command(
        "adapt",
        "Adapt the matcher to your images",
        "Improves a model on your own multi-date images without labels, and says whether it became better.",
        (
            *_INPUTS,
            MINUTES,
            STEPS,
            PRESET,
            SUBSET,
            LOSS,
            *SEASON_OPTIONS,
            *COVER_OPTIONS,
            *learning.OVERRIDES,
            *_READING,
            learning.RESTART,
            Option(
                "output",
                Kind.FOLDER_OUTPUT,
                "Run",
                "The folder for model.safetensors, the checkpoint and the log.",
            ),
        ),
    ),
)
