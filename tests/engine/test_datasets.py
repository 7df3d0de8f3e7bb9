import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import ifma
from ifma.datasets.facts import examine_all
from ifma.datasets.finding import find_dataset
from ifma.datasets.pairs import LabelledPair
from ifma.datasets.splits import split_pairs
from ifma.datasets.stored_crops import StoredCrops
from ifma.jobs.dataset_inputs import rectify_with_truth
from ifma.matching.inputs import InputMaker
from ifma.models.config import NetworkConfig
from ifma.progress import Progress
from ifma.training.batches import batch_of
from ifma.training.recipes import COMPACT

QUIET = Progress(None)


@pytest.fixture(scope="module")
def arrays(rectified, rasters):
    """Left, right and truth, without nodata in the images."""
    return [rasters.read(rectified[name])[20:-20, 40:-40] for name in ("left", "right", "truth")]


@pytest.fixture
def write(rasters, tmp_path):
    def save(name, values):
        path = tmp_path / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix in (".npy", ".iio"):
            with path.open("wb") as file:
                np.save(file, values)
            return path
        return rasters.write(path, values)

    return save


@pytest.fixture
def find(tmp_path):
    return lambda root=tmp_path / "data": find_dataset(root, tmp_path / "out", rectify_with_truth, QUIET)


def write_track_2(write, arrays, name, mirrored=False, rows_off=0):
    left, right, truth = (array[:, ::-1] if mirrored else array for array in arrays)
    for side, image in (("LEFT", left), ("RIGHT", np.roll(right, rows_off, 0))):
        grey = (np.nan_to_num(image) / 9 + 1).clip(max=255).astype(np.uint8)
        write(f"Train-Track2-RGB-1/{name}_{side}_RGB.tif", np.stack([grey] * 3))
    return write(
        f"Train-Track2-Truth/{name}_LEFT_DSP.tif", np.nan_to_num(-truth if mirrored else truth, nan=-999)
    )


@pytest.mark.parametrize("range_px", [None, (-48, 32)])
@pytest.mark.parametrize("colour", [False, True])
def test_crops_of_either_polarity_have_labels_where_the_images_match(write, arrays, find, range_px, colour):
    write_track_2(write, arrays, "JAX_001_002_003")
    write_track_2(write, arrays, "JAX_002_002_003", mirrored=True, rows_off=2)
    dataset = find()
    facts = examine_all(dataset.pairs, None, QUIET)
    assert dataset.layout == "US3D Track 2" and [pair.area for pair in dataset.pairs] == [
        "JAX_001",
        "JAX_002",
    ]
    assert [own.polarity for own in facts.values()] == ["positive", "negative"]
    assert [own.row_offset_px for own in facts.values()] == pytest.approx([0, 2], abs=0.1)
    recipe = replace(COMPACT, batch_size=8, crop_height=96, crop_width=128, range_px=range_px)
    source = StoredCrops(split_pairs(dataset.pairs, "auto"), facts, recipe, colour)
    rng = np.random.default_rng(0)
    crops = source.crops(rng, 0)
    batch = batch_of(rng, crops, 256, InputMaker(NetworkConfig(colour=colour), torch.device("cpu")))
    for hints, truth, visible, crop in zip(
        batch.inputs.hints, batch.disparity, batch.visible, crops, strict=True
    ):
        error = (hints[:1] - truth)[(visible > 0) & (hints[1:] > 0)]
        assert abs(error.median()) < 0.2 and error.abs().median() < 0.5
        assert np.nanmean(crop.disparity) > np.nanmedian(crop.disparity) - 0.3
    assert batch.inputs.left.shape == (8, 5 if colour else 2, 96, 128)


def test_the_strips_kept_aside_are_never_trained_on(write, arrays, find):
    # Each label tells its row.
    rows = np.broadcast_to(np.arange(len(arrays[2]), dtype=np.float32)[:, None] / 1000, arrays[2].shape)
    write_track_2(write, (arrays[0], arrays[0], rows), "JAX_001_002_003")
    pairs, recipe = find().pairs, replace(COMPACT, batch_size=40, log_scales=(0, 0))
    source = StoredCrops(split_pairs(pairs, "auto"), examine_all(pairs, None, QUIET), recipe, False)
    trained, held = (
        np.unique(np.concatenate([abs(crop.disparity[np.isfinite(crop.disparity)]) for crop in crops]))
        for crops in (source.crops(np.random.default_rng(0), 0), source.held_out())
    )
    assert trained.max() < held.min() < trained.max() + 0.02 and len(held) == round(0.15 * len(rows))


def test_whu_stereo(write, arrays, find):
    truth = arrays[2].copy()
    truth[:5] = 70
    for part, number in (("train", 1), ("train", 2), ("val", 1), ("test", 3)):
        for folder, word, values in zip(
            ("left", "right", "disp"), ("left", "right", "disparity"), (*arrays[:2], truth), strict=True
        ):
            write(f"with ground truth/{part}/{folder}/KM_{word}_{number}.tiff", values)
    for side in ("left", "right"):
        write(f"without ground truth/{side}/KM_{side}_9.tiff", arrays[0])
    dataset = find()
    split = split_pairs(dataset.pairs, "gaofen7")
    assert dataset.layout == "WHU-Stereo" and "without ground truth" in dataset.notes[0]
    assert [len(part) for part in (split.train, split.validation, split.test)] == [2, 1, 1]
    assert examine_all(dataset.pairs[:1], None, QUIET)[dataset.pairs[0].name].box.top == 5


def test_plain_folders_pair_by_name_not_by_order(write, arrays, find, tmp_path):
    for name in ("b é", "a.1"):
        for folder, suffix, values in zip(
            ("Left", "Right", "Disparity"), (".tif", ".TIF", ".npy"), arrays, strict=True
        ):
            write(f"{folder}/{name}{suffix}", values)
    (tmp_path / "data/Left/._a.1.tif").touch()
    (tmp_path / "data/Left/Thumbs.db").touch()
    (tmp_path / "data/Left/loop").symlink_to(tmp_path / "data")
    pairs = find().pairs
    assert [{path.stem for path in pair.files} for pair in pairs] == [{"a.1"}, {"b é"}]
    assert all(own.fits for own in examine_all(pairs, None, QUIET).values())


def test_season_stereo(write, arrays, find):
    left, right, truth = arrays[0][:, :-60], arrays[1][:, 60:], arrays[2][:, :-60] + 60
    usable, root = np.ones(truth.shape, np.uint8), "diachronic-stereo-synthetic"
    usable[:, :50] = 0
    for part, tile in (("train", "JAX_004"), ("train_subset", "JAX_004"), ("val", "OMA_010")):
        real = f"{tile}_001_RGB-{tile}_002_RGB"
        for name in (real, f"{tile}_001_RGB__WINTER-{tile}_002_RGB"):
            write(f"{root}/{part}/L/{name}.npy", np.dstack([left] * 3))
            write(f"{root}/{part}/R/{name}.npy", np.dstack([right] * 3))
        write(f"{root}/{part}/water_masks/L/{real}.npy", usable)
        write(f"{root}/disparity_maps/monster++/{real}.iio", np.nan_to_num(truth)[..., None])
    dataset = find()
    assert dataset.layout == "SeasonStereo"
    assert [(pair.area, pair.split) for pair in dataset.pairs] == [("JAX_004", "train")] * 2 + [
        ("OMA_010", "validation")
    ] * 2
    facts = examine_all(dataset.pairs, None, QUIET).values()
    assert {(own.fits, own.labels) for own in facts} == {(True, np.isfinite(truth[:, 50:]).sum())}


def test_track_3_is_rectified_with_its_lidar(data, find, tmp_path):
    (tmp_path / "data").mkdir()
    for ending in ("001_RGB.tif", "002_RGB.tif", "DSM.tif", "DSM.txt"):
        shutil.copy(data / "jax068" / f"JAX_068_{ending}", tmp_path / "data")
        if ending != "002_RGB.tif":
            shutil.copy(data / "jax068" / f"JAX_068_{ending}", tmp_path / "data" / f"JAX_069_{ending}")
    dataset = find()
    (pair,) = dataset.pairs
    assert (dataset.layout, pair.name) == ("US3D Track 3", "JAX_068_002_001")
    assert "JAX_069 has no two views" in dataset.notes[0]
    assert (pair.reference.area, pair.reference.path.name) == ("JAX_068", "JAX_068_DSM.tif")
    assert examine_all([pair], None, QUIET)[pair.name].fits


def test_every_unsound_file_is_named_before_training(write, arrays, tmp_path):
    paths = [write_track_2(write, arrays, f"JAX_00{number}_002_003") for number in range(5)]
    paths[0].write_bytes(paths[0].read_bytes()[:50_000])
    for path, values in zip(
        paths[1:],
        (arrays[2][1:], np.full_like(arrays[2], -999), -arrays[2] + 0, 256 * (arrays[2] + 40)),
        strict=True,
    ):
        write(path.relative_to(tmp_path / "data"), values)

    def refusal():
        with pytest.raises(ifma.InputError) as error:
            ifma.train(tmp_path / "data", output=tmp_path / "out", steps=1)
        assert not (tmp_path / "out").exists()
        return str(error.value)

    message = refusal()
    for path, cause in zip(
        paths,
        (
            "is truncated",
            "has 345 x",
            "holds no disparity",
            "fits the images only when negated",
            "has disparities wider",
        ),
        strict=True,
    ):
        assert f"{path} {cause}" in message
    paths[0].unlink()
    (tmp_path / "data/Train-Track2-RGB-1/JAX_001_002_003_RIGHT_RGB.tif").unlink()
    assert "JAX_000_002_003_LEFT_RGB.tif has no truth" in refusal() and "has no right file" in refusal()
    shutil.rmtree(tmp_path / "data/Train-Track2-RGB-1")
    assert "holds no stereo pair" in refusal()


def test_splits():
    def named(name):
        return LabelledPair(name, name[:7], *[Path(name)] * 3)

    jacksonville = [named(f"JAX_{number % 50:03}_{number}") for number in range(2139)]
    omaha = [named(f"OMA{number % 50:03}_{number}") for number in range(2153)]
    for pairs, preset, sizes in (
        (jacksonville + omaha, "us3d", (1600, 539, 2153)),
        (omaha[:3], "auto", (3, 0, 0)),
    ):
        split = split_pairs(pairs, preset)
        assert tuple(map(len, (split.train, split.validation, split.test))) == sizes
    assert len(split_pairs(omaha[:490], "gaofen7").test) == 90
    split = split_pairs(jacksonville, "auto")
    areas = [{pair.area for pair in part} for part in (split.train, split.validation)]
    assert not areas[0] & areas[1] and len(areas[1]) == 8
    assert set(split_pairs(jacksonville[::-1], "auto").validation) == set(split.validation)
