import json

import cv2
import numpy as np
import pytest
import rasterio
from pyproj import Transformer
from rasterio.transform import from_origin

import ifma
from ifma.adaptation.cover.examples import rendered_cover
from ifma.adaptation.cover.mapping import mapping_by_names, parse_mapping
from ifma.adaptation.cover.network import SHIPPED, load_network
from ifma.adaptation.cover.shipped import sure_water
from ifma.adaptation.cover.sources import load_cover_source
from ifma.adaptation.patches import BUILDINGS, OTHER, TREES, UNKNOWN, WATER, Patch
from ifma.geometry.box import Box
from ifma.io.views import Source, View
from ifma.jobs.render import camera_of
from ifma.training.renderer.dates import Sky
from ifma.training.renderer.landscape import Style
from ifma.training.renderer.lighting import illuminate
from ifma.training.renderer.raycast import render_view
from ifma.training.sample_town import SampleTown


def iou(found, truth, code):
    return ((found == code) & (truth == code)).sum() / ((found == code) | (truth == code)).sum()


@pytest.fixture
def plain(rasters, tmp_path):
    """An image of 60 x 90 px that is not placed, with nodata in its first row."""
    pixels = np.random.default_rng(0).uniform(100, 900, (60, 90)).astype(np.float32)
    pixels[0] = np.nan
    return rasters.write(tmp_path / "JAX_004_001_RGB.tif", pixels)


def test_dsm_leaves_the_water_of_a_cover_empty_and_nothing_else(rasters, tmp_path):
    town = SampleTown(384, 3, Style((2, 1, 3, 1, 1), 0.01, 30, 0.4, has_water=True))
    views = [
        rasters.write(tmp_path / f"{index}.tif", town.photograph(index, own), camera_of(own))
        for index, own in enumerate(map(town.viewpoint, range(2)))
    ]
    found = ifma.masks(*views, output=tmp_path / "masks")
    covers = [image["cover"] for image in found["images"]]
    with View(Source(views[0], masks=(covers[0],))) as view:
        assert (np.isnan(view.read(view.box)) == (rasters.read(covers[0]) == WATER)).all()
    plain, masked = (
        ifma.dsm(*views, mask=mask, model="sgm", output=tmp_path / f"dsm_{bool(mask)}.tif")["outputs"][
            "output"
        ]
        for mask in (None, covers)
    )
    lost = np.isnan(rasters.like(masked, plain)).mean() - np.isnan(rasters.read(plain)).mean()
    assert found["water"] > 5 and 0 < 100 * lost < found["water"]


def test_the_shipped_model_finds_a_rendered_lake_town(rasters, tmp_path):
    town = SampleTown(384, 3, Style((2, 1, 3, 1, 1), 0.01, 30, 0.4, has_water=True))
    viewpoint = town.viewpoint(0)
    truth = rendered_cover(
        town.scene, viewpoint, render_view(town.scene, illuminate(town.scene, Sky(1, 1, 0.3)), viewpoint)
    )
    image = rasters.write(tmp_path / "lake.tif", town.photograph(0, viewpoint))
    result = ifma.masks(image, output=tmp_path / "masks", pixel_size=0.5)
    found = rasters.read(result["outputs"]["cover_1"])
    assert min(iou(found, truth, code) for code in (WATER, TREES, BUILDINGS)) > 0.5
    assert (truth[found == WATER] == WATER).mean() > 0.95
    assert result["water"] == pytest.approx(100 * (found == WATER).mean(), abs=0.01)
    assert json.loads((tmp_path / "masks" / "report.json").read_text())["format_version"] == 1
    assert SHIPPED.stat().st_size < 1_500_000

    again = ifma.masks(image, output=tmp_path / "again", cover_folder=tmp_path / "masks")
    assert np.array_equal(rasters.read(again["outputs"]["cover_1"]), found)


@pytest.mark.parametrize("name", ["open/pleiades-gizeh/img1.tif", "jax068/JAX_068_006_RGB.tif"])
def test_deep_shadows_are_not_water(data, name, tmp_path):
    assert ifma.masks(data / name, output=tmp_path)["water"] == 0


def test_a_black_border_is_unknown_and_not_water(town, rasters, tmp_path):
    pixels = rasters.read(town["view_1"])
    pixels[:, :150] = 0
    result = ifma.masks(rasters.write(tmp_path / "cut.tif", pixels), output=tmp_path / "out")
    assert np.array_equal(rasters.read(result["outputs"]["cover_1"]) == UNKNOWN, pixels == 0)
    assert result["water"] == 0


def test_only_large_even_and_sure_bodies_are_water():
    chance = np.zeros((100, 300), np.float32)
    chance[10:60, 10:60], chance[10:20, 100:110], chance[10:90, 200:280] = 0.99, 0.99, 0.8
    chance[60:63, 10:60] = 0.7
    assert np.array_equal(sure_water(chance, 0 * chance, 1), (chance > 0) & (np.arange(300) < 80))
    assert not sure_water(chance, np.indices(chance.shape)[1] / 100, 1).any()


def test_the_training_loss_is_the_chance_of_the_allowed_classes():
    import torch

    from ifma.adaptation.cover.training import partial_label_loss

    logits = torch.tensor([0.1, 0.2, 0.3, 0.4]).log().view(1, 4, 1, 1)
    assert partial_label_loss(logits, torch.tensor([[[0b1010]]], dtype=torch.uint8)) == pytest.approx(
        -np.log(0.6)
    )


def test_the_seasonstereo_masks_are_0_on_their_class(plain, rasters, tmp_path):
    expected = np.zeros((60, 90), np.uint8)
    for name, code in (("water", WATER), ("tree", TREES), ("building", BUILDINGS)):
        expected[:, 20 * code : 20 * code + 10] = code
        folder = tmp_path / "set" / "segmentation_masks" / f"{name}_segmentation" / "masks"
        folder.mkdir(parents=True)
        cv2.imwrite(str(folder / f"{plain.stem}_mask.png"), np.uint8(255) * (expected != code))
    expected[0] = UNKNOWN
    result = ifma.masks(plain, output=tmp_path / "out", cover_folder=tmp_path / "set")
    assert np.array_equal(rasters.read(result["outputs"]["cover_1"]), expected)
    assert "taken as 0.5 m" in result["warnings"][0]


def test_a_layer_replaces_its_class_in_a_mapped_raster(plain, rasters, tmp_path):
    classes = np.tile(np.repeat(np.uint8([6, 5, 7, 8, 1, 1]), 15), (60, 1))
    options = {
        "cover_raster": rasters.write(tmp_path / "classes.tif", classes),
        "cover_classes": "Water = 6; tree=5+7, buildings=8",
        "water": rasters.write(tmp_path / "wet.tif", np.tile(np.uint8(np.arange(90) >= 75), (60, 1))),
    }
    found = rasters.read(ifma.masks(plain, output=tmp_path / "out", **options)["outputs"]["cover_1"])
    assert found[30, ::15].tolist() == [OTHER, TREES, TREES, BUILDINGS, OTHER, WATER]


@pytest.mark.parametrize("seed", range(4))
def test_polygons_land_where_the_camera_sees_their_roof(seed, random_cameras, rasters, tmp_path):
    rng = np.random.default_rng(seed)
    camera, roof_m = random_cameras(rng)[0], rng.uniform(600, 1200)
    ring = camera.localise(
        np.array([[49.5, 29.5], [119.5, 29.5], [119.5, 69.5], [49.5, 69.5], [49.5, 29.5]]), roof_m
    )
    (tmp_path / "roof.geojson").write_text(
        json.dumps({"type": "Polygon", "coordinates": [ring[:, :2].tolist()]})
    )
    blank = rasters.write(tmp_path / "blank.tif", np.ones((100, 160), np.uint8) * 9, camera)
    source = load_cover_source(cover_raster=blank, buildings=tmp_path / "roof.geojson")
    box, expected = Box(20, 10, 160, 100), np.zeros((100, 160), bool)
    expected[30:70, 50:120] = True
    with View(Source(blank)) as view:
        found = source.cover(Patch(view, box, 0.5, camera, np.full(box.shape, roof_m, np.float32)))
    assert ((found == BUILDINGS) != expected[10:, 20:]).sum() < 0.03 * expected.sum()


def test_a_map_is_seen_through_the_dsm(town, rasters, tmp_path):
    with rasterio.open(town["truth_dsm"]) as truth:
        heights, grid = truth.read(1), {"crs": truth.crs, "transform": truth.transform}
    high = heights > np.percentile(heights, 97)
    classes = rasters.write(tmp_path / "map.tif", np.uint8(BUILDINGS) * high, **grid)
    result = ifma.masks(town["view_2"], output=tmp_path / "out", cover_raster=classes, dsm=town["truth_dsm"])
    rows, columns = np.nonzero(cv2.erode(high.view(np.uint8), np.ones((5, 5))))
    degrees = Transformer.from_crs(grid["crs"], 4326, always_xy=True).transform(
        *rasterio.transform.xy(grid["transform"], rows, columns)
    )
    pixels = (
        rasters.camera(town["view_2"]).project(np.column_stack([*degrees, heights[rows, columns]])).round()
    )
    x, y = pixels[((pixels >= 0) & (pixels < 384)).all(1)].astype(int).T
    assert (rasters.read(result["outputs"]["cover_1"])[y, x] == BUILDINGS).mean() > 0.97
    with pytest.raises(ifma.InputError, match="--dsm"):
        ifma.masks(town["view_2"], output=tmp_path / "none", cover_raster=classes)
    far = rasters.write(
        tmp_path / "far.tif", heights, crs=grid["crs"], transform=from_origin(6e5, 4.9e6, 1, 1)
    )
    with pytest.raises(ifma.InputError, match="same place"):
        ifma.masks(town["view_2"], output=tmp_path / "none", cover_raster=classes, dsm=far)
    assert not (tmp_path / "none").exists()


def test_a_segformers_classes_go_by_name_or_as_told(plain, rasters, tmp_path):
    import transformers

    labels = {0: "road", 1: "Tree", 2: "building", 3: "lake"}
    sizes = {
        "hidden_sizes": [8] * 4,
        "depths": [1] * 4,
        "num_attention_heads": [1] * 4,
        "decoder_hidden_size": 8,
    }
    model = transformers.SegformerForSemanticSegmentation(
        transformers.SegformerConfig(**sizes, id2label=labels)
    )
    model.decode_head.classifier.bias.data[3] = 100
    model.save_pretrained(tmp_path / "model")
    for classes, code in ((None, WATER), ("trees=Lake+0", TREES), ("water=1", OTHER)):
        options = {"cover_model": tmp_path / "model", "cover_classes": classes, "overwrite": True}
        assert (
            rasters.read(ifma.masks(plain, output=tmp_path / "out", **options)["outputs"]["cover_1"])[1:]
            == code
        ).all()
    # With its own preprocessing, the model gets the plain 8-bit values.
    (tmp_path / "model" / "preprocessor_config.json").write_text('{"do_rescale": false, "image_std": 1}')
    source, greatest = load_cover_source(cover_model=tmp_path / "model"), []
    source.classifier._model.register_forward_pre_hook(lambda _, given: greatest.append(given[0].max()))
    with View(Source(plain)) as view:
        source.cover(Patch(view, view.box, 0.5))
    assert 50 < greatest[0] < 255
    model.segformer.save_pretrained(tmp_path / "encoder")
    with pytest.raises(ifma.InputError, match="lacks"):
        load_cover_source(cover_model=tmp_path / "encoder")
    with pytest.raises(ifma.InputError, match="--cover-classes"):
        mapping_by_names({0: "LABEL_0", 1: "LABEL_1"}, "unnamed")


@pytest.mark.parametrize("text", ["lakes=1", "water", "water=x", "water=1,trees=1", ",", "water=9"])
def test_a_bad_mapping_is_refused(text):
    with pytest.raises(ifma.InputError, match="--cover-classes"):
        parse_mapping(text, {0: "road", 1: "lake"})


def test_bad_input_is_named_and_leaves_nothing(plain, town, rasters, tmp_path):
    small = rasters.write(tmp_path / "small.tif", np.zeros((5, 5), np.uint8))
    empty = rasters.write(tmp_path / "empty.tif", np.full((40, 40), np.nan, np.float32))
    for images, options, message in (
        ([plain], {"cover_raster": small}, "small.tif has 5 x 5 px"),
        ([plain], {"cover_folder": tmp_path}, "holds neither"),
        ([plain], {"cover_folder": tmp_path / "absent"}, "not a folder"),
        ([plain], {"cover_folder": tmp_path, "cover_raster": small}, "only one"),
        ([plain], {"cover_classes": "water=1"}, "for a SegFormer"),
        ([plain], {"dsm": town["truth_dsm"]}, "neither an RPC nor a CRS"),
        ([plain, plain], {}, "Two images"),
        ([empty], {}, "only nodata"),
    ):
        with pytest.raises(ifma.InputError, match=message):
            ifma.masks(*images, output=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
    (tmp_path / "cut.safetensors").write_bytes(SHIPPED.read_bytes()[:50_000])
    with pytest.raises(ifma.InputError, match="not a whole"):
        load_network(tmp_path / "cut.safetensors")
