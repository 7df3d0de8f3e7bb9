import csv
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import rasterio
from onnx import TensorProto, helper
from skimage.metrics import structural_similarity

import ifma
from ifma.adaptation.ranking import combined_scores, rejections
from ifma.adaptation.similarity import Similarity, similarity, ssim_map
from ifma.datasets.unlabelled import find_disparities, find_pairs
from ifma.matching.onnx_matcher import OnnxMatcher

QUICK = {"embedding": "none", "threads": 1}


def table_of(result):
    with Path(result["outputs"]["table"]).open(encoding="utf-8-sig") as file:
        return {row["pair"]: row for row in csv.DictReader(file)}


def test_ssim_equals_scikit_images_and_blank_images_have_no_detail():
    first, noise = np.random.default_rng(0).random((2, 40, 50, 3), np.float32)
    second = 0.7 * first + 0.3 * noise
    expected = structural_similarity(first, second, data_range=1, channel_axis=2, use_sample_covariance=False)
    assert ssim_map(first, second)[3:-3, 3:-3].mean() == pytest.approx(expected, abs=1e-4)
    valid = np.ones((40, 50), bool)
    assert similarity(first, first, valid)[:3] == pytest.approx((0, 1, 1), abs=1e-3)
    blank = similarity(0 * first + 0.5, 0 * first + 0.6, valid)
    assert blank[:3] == pytest.approx((0.1 * 3**0.5, 0.6 / 0.61, 0), abs=1e-3)


def test_a_pair_must_be_high_in_both_rankings():
    dinos = [0.9, 0.1, 0.8, 0.7, 0.2, 0.95]
    scores = [Similarity(0.1 * (1 + rank), 0.9 - 0.1 * rank, 0.5, dino) for rank, dino in enumerate(dinos)]
    assert combined_scores(scores)[[0, -1]] == pytest.approx([(1 - 0.1 / 0.575 + 0.9) / 2, 0.2])
    low = "low in colour and SSIM"
    assert rejections(scores) == [None, "low in DINO", None, None, f"{low} and in DINO", low]
    assert rejections([score._replace(correlation=0.9) for score in scores]) == [None] * 6


@pytest.mark.parametrize("count", [1, 2, 3, 4, 10, 1000])
def test_any_number_of_pairs_keeps_a_sound_one_and_none_under_the_floor(count):
    for seed in range(20 if count < 99 else 2):
        values = np.random.default_rng(seed).random((count, 4)) * (1, 1, 0.69, 1)
        kept = np.array([reason is None for reason in rejections([Similarity(*row) for row in values])])
        assert kept.any() == (values[:, 2] >= 0.3).any() and (values[kept, 2] >= 0.3).all()
        assert kept.sum() <= np.ceil(0.64 * count)


@pytest.mark.parametrize(
    "names",
    [
        ("JAX_1_LEFT_RGB.tif", "JAX_1_RIGHT_RGB.tif", "truth/JAX_1_LEFT_DSP.tif", "JAX_1_LEFT_AGL.tif"),
        ("a/left/KM_left_1.tiff", "a/right/KM_right_1.tiff", "a/disp/KM_disparity_1.tiff"),
        (
            "left side/x/left.tif",
            "left side/x/right.tif",
            "left side/x/truth.tif",
            "left side/x/occlusion.tif",
        ),
        ("L/1.png", "R/1.png", "1.npy", "water_masks/L/1.png"),
        ("Leftwich-left.JPG", "Leftwich-right.JPG", "Leftwich.tif", "Leftwich_uncertainty.tif"),
    ],
)
def test_pairs_and_their_disparities_are_found_by_name(names, tmp_path):
    paths = [tmp_path / name for name in (*names, "lone_left.tif")]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (pair,), (note,) = find_pairs(tmp_path, tmp_path / "out")
    assert [pair.left, pair.right] == paths[:2] and "lone_left.tif" in note
    assert find_disparities(tmp_path, [pair.name], tmp_path / "out") == {pair.name: paths[2]}
    with pytest.raises(ifma.InputError, match="other has none"):
        find_disparities(tmp_path, ["other"], tmp_path / "out")


def positive_only_network(path, size):
    """Block matching over disparities 0 to 63, between images of one size."""
    node, nodes = helper.make_node, []
    constant = lambda name, values: helper.make_tensor(name, TensorProto.INT64, [len(values)], values)  # noqa: E731
    constants = [constant(f"pads{shift}", [0, 0, 0, shift, 0, 0, 0, -shift]) for shift in range(64)]
    for shift in range(64):
        nodes += [
            node("Pad", ["right", f"pads{shift}"], [f"moved{shift}"]),
            node("Sub", ["left", f"moved{shift}"], [f"difference{shift}"]),
            node("ReduceL1", [f"difference{shift}"], [f"cost{shift}"], axes=[1]),
        ]
    nodes += [
        node("Concat", [f"cost{shift}" for shift in range(64)], ["costs"], axis=1),
        node("AveragePool", ["costs"], ["pooled"], kernel_shape=[7, 7], pads=[3] * 4),
        node("ArgMin", ["pooled"], ["best"], axis=1),
        node("Cast", ["best"], ["disp"], to=TensorProto.FLOAT),
    ]
    left, right, disparity = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, bands, *size])
        for name, bands in (("left", 3), ("right", 3), ("disp", 1))
    )
    graph = helper.make_graph(nodes, "block matching", [left, right], [disparity], constants)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path


@pytest.mark.parametrize("size", [("height", "width"), (96, 160)])
def test_a_positive_only_onnx_network_teaches_negative_disparities(size, rasters, tmp_path):
    texture = cv2.GaussianBlur(np.random.default_rng(0).random((160, 260), np.float32), (0, 0), 1.5) + 1
    left, right = texture[:, 30:230], texture[:, 18:218].copy()
    right[50:110, 66:126] = left[50:110, 60:120]
    for side, pixels in (("left", left), ("right", right)):
        with rasterio.open(rasters.write(tmp_path / f"{side}.tif", pixels), "r+") as raster:
            raster.update_tags(IFMA_POLARITY="positive")
    teacher = positive_only_network(tmp_path / "teacher.onnx", size)
    result = ifma.curate(tmp_path, teacher=teacher, output=tmp_path / "out", **QUICK)
    (path,) = Path(result["outputs"]["kept"], "disparity").iterdir()
    labels = rasters.read(path)
    assert np.nanmedian(labels) == -12 and np.nanmedian(labels[60:100, 70:110]) == -6
    assert np.isfinite(labels).mean() > 0.6


def test_unusable_onnx_files_are_named(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(b"not a model")
    with pytest.raises(ifma.InputError, match=r"cut\.onnx is not a whole ONNX model"):
        OnnxMatcher(tmp_path / "cut.onnx", "cpu")
    small = OnnxMatcher(positive_only_network(tmp_path / "small.onnx", (96, 96)), "cpu")
    with pytest.raises(ifma.InputError, match="too small for a range of 64 px"):
        small(np.zeros((32, 32, 3), np.float32), np.zeros((32, 96, 3), np.float32))


def test_disparity_files_teach_whatever_the_polarity_and_wrong_ones_teach_nothing(
    rectified, rasters, tmp_path
):
    left, right, truth = (rasters.read(rectified[name]) for name in ("left", "right", "truth"))
    folder = tmp_path / "pairs"
    folder.mkdir()
    mirrored = [own[:, ::-1] for own in (left, right, -truth)]
    for name, arrays in {"mirrored": mirrored, "=wrong": (left, right, truth + 9)}.items():
        for role, array in zip(("left", "right", "disparity"), arrays, strict=True):
            rasters.write(folder / f"{name}_{role}.tif", array)
    result = ifma.curate(folder, teacher=folder, output=tmp_path / "out", **QUICK)
    rows = table_of(result)
    assert (
        rows["mirrored"]["kept"] == "yes" and rows["'=wrong"]["reason"] == "too little of its detail matches"
    )
    (labels,) = map(rasters.read, (tmp_path / "out/kept/disparity").iterdir())
    np.testing.assert_array_equal(labels[np.isfinite(labels)], truth[np.isfinite(truth)])

    for path in folder.glob("mirrored*"):
        path.unlink()
    again = ifma.curate(folder, teacher=folder, output=tmp_path / "out", overwrite=True, **QUICK)
    assert again["kept"] == 0 and "No pair is good enough" in again["warnings"][0]
    assert not (tmp_path / "out/kept").exists()
    with pytest.raises(ifma.InputError, match="No pair is good enough"):
        ifma.adapt(folder, teacher=folder, output=tmp_path / "run", **QUICK)
    assert not (tmp_path / "run").exists()


def test_dino_ranks_a_true_warp_above_another_place(town, rasters):
    import torch

    from ifma.adaptation.embedding import Dino

    dino = Dino("facebook/dinov2-small", torch.device("cpu"))
    first, second = (
        np.dstack([rasters.read(town[name])] * 3).astype(np.float32) for name in ("view_1", "view_2")
    )
    first, second = first / first.max(), second / second.max()
    assert (
        dino.cosine(first[:160, :160], second[:160, :160])
        > dino.cosine(first[:160, :160], second[-160:, -160:]) + 0.05
    )
