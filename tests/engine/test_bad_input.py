import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

import ifma
from ifma.cli.main import main
from ifma.io.outputs import raster_and_companions, staged


@pytest.fixture
def refused(town, tmp_path, capsys):
    """Runs `dsm`, checks that it exits 2 and leaves nothing, and gives its message."""

    def run(right=town["view_2"], *options, output=tmp_path / "new" / "dsm.tif"):
        before = sorted(tmp_path.rglob("*"))
        assert main(["dsm", str(town["view_1"]), str(right), "-o", str(output), *options]) == 2
        assert sorted(tmp_path.rglob("*")) == before
        return capsys.readouterr().err

    return run


@pytest.fixture
def bad_images(town, rasters, tmp_path):
    pixels, camera, path = rasters.read(town["view_2"]), rasters.camera(town["view_2"]), tmp_path / "bad.tif"

    def moved(degrees):
        return rasters.write(
            path, pixels, replace(camera, ground_offset=camera.ground_offset + np.array([degrees, 0, 0]))
        )

    def holding(content):
        path.write_bytes(content)
        return path

    noise = np.random.default_rng(0).integers(1, 4000, pixels.shape, np.uint16)
    return {
        "same": lambda: town["view_1"],
        "copy": lambda: shutil.copy(town["view_1"], path),
        "next door": lambda: moved(0.02),
        "far away": lambda: moved(100),
        "no rpc": lambda: rasters.write(path, pixels),
        "zero rpc": lambda: rasters.write(path, pixels, replace(camera, numerators=0 * camera.numerators)),
        "noise": lambda: rasters.write(path, noise, camera),
        "flat": lambda: rasters.write(path, 0 * pixels + 7, camera),
        "black": lambda: rasters.write(path, 0 * pixels, camera),
        "mirrored": lambda: rasters.write(path, pixels[::-1], camera),
        "tiny": lambda: rasters.write(path, pixels[:20, :20], camera),
        "truncated": lambda: holding(town["view_2"].read_bytes()[:60_000]),
        "text": lambda: holding(b"not an image"),
        "missing": lambda: path,
    }


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("same", "given twice"),
        ("copy", "convergence angle of 0.0"),
        ("next door", "do not overlap"),
        ("far away", "do not overlap"),
        ("no rpc", "no RPC"),
        ("zero rpc", "does not place"),
        *((case, "too few tie points") for case in ("noise", "flat", "black", "mirrored")),
        ("tiny", "too small"),
        ("truncated", "truncated"),
        ("text", "cannot be opened"),
        ("missing", "does not exist"),
    ],
)
def test_bad_images_are_named_with_their_cause(refused, bad_images, case, cause):
    path = bad_images[case]()
    message = refused(path)
    assert cause in message and str(path) in message


@pytest.mark.parametrize(
    "option",
    [
        "--resolution=0",
        "--resolution=nan",
        "--resolution=0.06",
        "--crs=EPSG:4326",
        "--crs=nonsense",
        "--crs=EPSG:32740",
        "--threads=0",
        "--device=cuda:64",
        "--model=absent.safetensors",
    ],
)
def test_bad_options_are_named(refused, town, option):
    assert option.split("=")[0].strip("-") in refused(town["view_2"], option)


def test_unwritable_outputs(refused, tmp_path):
    (tmp_path / "file").touch()
    assert "cannot be written" in refused(output=tmp_path / "file" / "dsm.tif")
    assert "ends in .tif" in refused(output=tmp_path / "dsm.png")


def test_an_output_is_replaced_only_when_asked_and_only_by_a_whole_one(
    refused, town, bad_images, rasters, tmp_path
):
    output = tmp_path / "dsm.tif"
    output.write_text("earlier work")
    (tmp_path / "dsm.tif.aux.xml").write_text("<PAMDataset/>")
    assert "--overwrite" in refused(output=output)
    refused(bad_images["noise"](), "--overwrite", output=output)
    assert output.read_text() == "earlier work"
    ifma.dsm(town["view_1"], town["view_2"], output=output, overwrite=True, model="sgm")
    assert np.isfinite(rasters.read(output)).any() and not (tmp_path / "dsm.tif.aux.xml").exists()


def test_an_input_is_never_an_output(refused, town, tmp_path):
    right = shutil.copy(town["view_2"], tmp_path / "scene_ortho.tif")
    os.link(right, tmp_path / "link.tif")
    for name in ("scene_ortho.tif", "scene.tif", "link.tif", "absent/../scene_ortho.tif"):
        assert "is an input" in refused(right, "--overwrite", output=tmp_path / name)


def test_replacing_a_result_removes_the_files_that_belonged_to_it(tmp_path):
    ifma.render(output=tmp_path, size=128, views=3)
    ifma.render(output=tmp_path, size=128, seed=1, overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} == {"view_1.tif", "view_2.tif", "truth_dsm.tif"}


@pytest.mark.parametrize("name", ["dsm.tif", "new/dsm.tif"])
def test_two_runs_cannot_write_one_output(refused, tmp_path, name):
    with pytest.raises(KeyboardInterrupt), staged(raster_and_companions(tmp_path / name), [], False):
        (tmp_path / name).parent.mkdir(exist_ok=True)  # As the first finished tile does.
        assert "another run" in refused(output=tmp_path / name)
        raise KeyboardInterrupt


def test_a_run_starts_without_what_a_killed_one_left(tmp_path):
    outputs = {"output": tmp_path / "a.txt"}
    with staged(outputs, [], False) as paths:
        paths["output"].touch()
    (paths["output"].parent / "scratch").mkdir(parents=True)
    paths["output"].write_text("half")
    with staged(outputs, [], True) as paths:
        assert {path.name for path in paths["output"].parent.iterdir()} == {"lock"}
        paths["output"].touch()
