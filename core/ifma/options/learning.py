"""The options of `train` and `benchmark`."""

from __future__ import annotations

from ifma.options.declaration import Kind, Option, positional

RENDERER = "renderer"
DATASET = positional(
    "dataset",
    "Data set",
    "A folder of US3D Track 2 or 3, WHU-Stereo, SeasonStereo, left, right and disparity folders, or folders "
    f"from 'rectify' with a reference. Or '{RENDERER}', for synthetic scenes.",
    Kind.DATASET,
)
FOUNDATION = Option(
    "foundation",
    Kind.TEXT,
    "Depth Anything model",
    "A hub name or a folder, for networks that use one. By default, the one that the model file records; "
    "from scratch, Depth Anything V2 Small.",
    advanced=True,
)
TEXTURES = Option(
    "textures",
    Kind.FOLDER,
    "Textures",
    "For the renderer: a folder of photographs in ucmerced, flair and dubai. By default, textures are "
    "computed.",
    advanced=True,
)
PRESET = Option(
    "preset",
    Kind.CHOICE,
    "Preset",
    "The paper's recipe, range and split for 'us3d' or 'gaofen7'. 'auto' suits the network and the data.",
    default="auto",
    suggestions=("auto", "us3d", "gaofen7"),
)
SEED = Option(
    "seed", Kind.INTEGER, "Seed", "The same seed gives the same run.", 0, (0, 2**31 - 1), advanced=True
)


def _override(
    name: str, label: str, help: str, bounds: tuple[float, float], kind: Kind = Kind.INTEGER
) -> Option:
    return Option(name, kind, label, f"{help} By default, the recipe's.", bounds=bounds, advanced=True)


OVERRIDES = (
    _override("batch_size", "Batch size", "Crops in each step, for each process.", (1, 256)),
    _override("crop_height", "Crop height (px)", "A multiple of 16.", (32, 2048)),
    _override("crop_width", "Crop width (px)", "A multiple of 16.", (32, 2048)),
    _override("rate", "Learning rate", "The highest learning rate.", (0, 1000), Kind.NUMBER),
    SEED,
)
TRAIN_OPTIONS = (
    DATASET,
    Option(
        "model",
        Kind.MODEL,
        "Start from",
        "'default' or a .safetensors file to fine-tune. Without an architecture, 'default'.",
        suggestions=("default",),
    ),
    Option(
        "architecture",
        Kind.CHOICE,
        "Or, from scratch",
        "'compact' is the shipped network's, 'paper' the whole IFMA-Stereo, and 'paper-1' to 'paper-5' its "
        "ablation.",
        suggestions=("compact", "paper", *(f"paper-{number}" for number in range(1, 6))),
    ),
    Option("minutes", Kind.NUMBER, "Minutes", "How long the whole run may take.", bounds=(0.01, 10**6)),
    Option(
        "steps",
        Kind.INTEGER,
        "Steps",
        "How many steps to take. With no budget, the recipe's.",
        bounds=(1, 10**8),
    ),
    PRESET,
    FOUNDATION,
    TEXTURES,
    *OVERRIDES,
)
RESTART = Option(
    "overwrite",
    Kind.FLAG,
    "Start afresh",
    "Discard the run that the folder holds. Otherwise the same options carry on with it.",
    default=False,
)

SPLIT = Option(
    "split",
    Kind.CHOICE,
    "Pairs to score",
    "A part of the split that 'train' makes with this preset. 'auto' is the test pairs if there are any, "
    "or all.",
    default="auto",
    suggestions=("auto", "all", "train", "validation", "test"),
)
BENCHMARK_OPTIONS = (
    DATASET,
    Option(
        "model",
        Kind.MODELS,
        "Models",
        "'default' or .safetensors files. By default, 'default'.",
        suggestions=("default",),
    ),
    PRESET,
    SPLIT,
    Option(
        "pairs",
        Kind.INTEGER,
        "At most (pairs)",
        "Score only this many, spread over the data set.",
        bounds=(1, 10**6),
    ),
    Option(
        "no_baselines", Kind.FLAG, "Skip NCC and SGM", "Score only the models given.", False, advanced=True
    ),
    Option(
        "no_gsd_test",
        Kind.FLAG,
        "Skip the GSD test",
        "Do not match each pair again at a half, a quarter and an eighth of its resolution.",
        False,
        advanced=True,
    ),
    FOUNDATION,
    TEXTURES,
)
