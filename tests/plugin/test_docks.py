"""Two docks in the real desktop, against NumPy. Screenshots stay in runs/screenshots/."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from osgeo import gdal

MARKUP, FORMULA, FAR = "<b>Town</b> & co", "=1+1", "Far away"
HEIGHT_EDGES_BIT = 8


class Raster:
    def __init__(self, *path):
        dataset = gdal.Open(str(Path(*path)))
        self.values = dataset.ReadAsArray()
        self.left, self.cell, _, self.top, _, _ = dataset.GetGeoTransform()
        self.x = self.left + self.cell * (np.arange(dataset.RasterXSize) + 0.5)
        self.y = self.top - self.cell * (np.arange(dataset.RasterYSize)[:, None] + 0.5)

    def inside(self, corners):
        (left, bottom), (right, top) = np.min(corners, 0), np.max(corners, 0)
        return self.values[(self.x > left) & (self.x < right) & (self.y > bottom) & (self.y < top)]

    def at(self, x, y):
        column, row = np.floor((x - self.left) / self.cell), np.floor((self.top - y) / self.cell)
        padded = np.pad(
            self.values.astype(float),
            [(0, 0)] * (self.values.ndim - 2) + [(1, 1)] * 2,
            "constant",
            constant_values=np.nan,
        )
        return padded[
            ...,
            np.clip(row + 1, 0, self.y.size + 1).astype(int),
            np.clip(column + 1, 0, self.x.size + 1).astype(int),
        ]

    @property
    def corners(self):
        return (
            np.array([[self.x[0], self.y[-1, 0]], [self.x[-1], self.y[0, 0]]])
            + np.array([[-0.5], [0.5]]) * self.cell
        )


def write(path, values, rpc=None):
    dataset = gdal.GetDriverByName("GTiff").Create(str(path), *values.shape[::-1], 1, gdal.GDT_Float32)
    dataset.GetRasterBand(1).WriteArray(values)
    dataset.SetMetadata(rpc or {}, "RPC")
    return str(path)


def write_zones(path, truth):
    (left, bottom), (right, top) = Raster(truth).corners.tolist()

    def zone(name, *shares):
        ring = [[left + x * (right - left), bottom + y * (top - bottom)] for x, y in (*shares, shares[0])]
        return {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": {"type": "Polygon", "coordinates": [ring]},
        }

    features = [
        zone(MARKUP, (0.213, 0.207), (0.811, 0.303), (0.407, 0.819)),
        zone(FORMULA, (0.5, 0.5), (0.9, 0.5), (0.9, 0.9)),
        zone(FAR, (5, 5), (6, 5), (6, 6)),
    ]
    code = gdal.Open(truth).GetSpatialRef().GetAuthorityCode("PROJCS")
    crs = {"type": "name", "properties": {"name": f"EPSG:{code}"}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    return str(path)


@pytest.fixture(scope="module")
def files(processing, scene, pair, tmp_path_factory):
    folder, truth = tmp_path_factory.mktemp("docks"), scene["TRUTH_DSM"]

    def evaluate(name, result, reference, **more):
        parameters = {"PREDICTION": result, "REFERENCE": reference, "OUTPUT": str(folder / name), **more}
        return processing.run("ifma:evaluate", {**parameters, "LOAD_LAYERS": False})["OUTPUT"]

    dsm, sgm = (
        processing.run("ifma:dsm", {**pair, "MODEL": model, "OUTPUT": str(folder / f"{name}.tif")})["OUTPUT"]
        for name, model in (("dsm", "default"), ("sgm", "sgm"))
    )
    zones = write_zones(folder / "zones.geojson", truth)
    # Another extent and another cell size, whose edges are on no centre of the truth's cells.
    gdal.Translate(str(folder / "coarse.tif"), truth, srcWin=[30, 40, 180, 150], width=60, height=50)
    random = np.random.default_rng(0)
    true_px = random.uniform(-20, 20, (1100, 1200))
    noise = random.laplace(0, 1, true_px.shape) * np.linspace(0.2, 4, 1100)[:, None]
    noise[random.random(noise.shape) < 0.05] = np.nan
    rpc, slope = gdal.Open(pair["LEFT"]).GetMetadata("RPC"), np.add.outer(np.arange(256), np.arange(256) / 2)
    plain = write(folder / "plain.tif", true_px + noise), write(folder / "plain_truth.tif", true_px)
    warped = write(folder / "warped.tif", slope, rpc), write(folder / "warped_truth.tif", 0 * slope, rpc)
    return {
        "folder": folder,
        "zones": zones,
        "unscored": sgm,
        "zoned": evaluate("zoned", dsm, truth, ZONES=zones),
        "coarse": evaluate("coarse", sgm, str(folder / "coarse.tif")),
        "plain": evaluate("plain", *plain),
        "warped": evaluate("warped", *warped),
    }


@pytest.fixture(scope="module")
def record(desktop, files):
    return desktop("docks_session.py", **files)


@pytest.fixture(scope="module")
def error(files):
    return Raster(files["zoned"], "error.tif")


def assert_scores(figures, errors):
    errors = np.abs(errors[np.isfinite(errors)]).astype(float)
    assert figures["pixels"] == errors.size > 0
    assert figures["mae"] == pytest.approx(errors.mean())
    assert figures["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    counts = np.histogram(errors, [*np.arange(11) / 2, np.inf])[0]
    assert figures["histogram"] == pytest.approx(100 * counts / errors.size)


def map_picture(record, files, name):
    """The canvas's colours, and where its pixels are on the map."""
    colours, (left, top, width, height) = Raster(files["folder"], f"{name}.png").values[:3], record[name]
    _, rows, columns = colours.shape
    x, y = left + width * (np.arange(columns) + 0.5) / columns, top - height * (np.arange(rows) + 0.5) / rows
    return colours.astype(int), *np.meshgrid(x, y)


def test_pyqtgraph_is_needed_only_once_a_dock_opens(record):
    assert not record["imported_early"]
    assert "private copy" in record["advice"]


def test_the_whole_layer(record, error):
    assert_scores(record["whole"]["All"][0], error.values)
    assert record["table"][0][:2] == ["All", f"{np.nanmean(np.abs(error.values)):.2f}"]
    median, size = np.nanmedian(error.values), np.abs(error.values)
    quantiles = median, 1.4826 * np.nanmedian(np.abs(error.values - median)), np.nanpercentile(size, 90)
    assert list(map(float, record["table"][0][-3:])) == pytest.approx(quantiles, abs=0.006)


@pytest.mark.parametrize("scope", ["box", "view"])
def test_figures_follow_a_rectangle(record, files, error, scope):
    inside = error.inside(record[scope]["corners"])
    assert inside.size < error.values.size / 2
    assert_scores(record[scope]["rows"]["All"][0], inside)
    regions = Raster(files["zoned"], "regions.tif")
    regions.values = regions.values[1]
    on_edges = regions.inside(record[scope]["corners"]) & HEIGHT_EDGES_BIT > 0
    assert_scores(record[scope]["rows"]["Height edges"][0], inside[on_edges])


@pytest.mark.parametrize("scope", ["selection", "selection_in_degrees"])
def test_a_selected_zone_has_the_zones_figures_in_any_crs(record, scope):
    for name in ("pixels", "mae"):
        assert record[scope]["All"][0][name] == pytest.approx(record["whole"][MARKUP][0][name], rel=1e-3)


def test_what_is_empty_shows_as_empty(record):
    assert [f"Zone {FAR}", *"—" * 8] in record["table"]
    assert record["no_selection"] == ["Select polygons in any layer.", list("—————")]


def test_the_table_sorts_by_number_with_empty_rows_last(record):
    orders = []
    for name in ("sorted_once", "sorted_twice"):
        cells = [row[1] for row in record[name]]
        orders.append([float(cell) for cell in cells[: cells.index("—")]])
        assert set(cells[len(orders[-1]) :]) == {"—"}
    assert sorted(orders) == [sorted(orders[0]), sorted(orders[0], reverse=True)]


def test_zone_names_stay_text(record, files):
    assert f"Zone {MARKUP}" in [row[0] for row in record["table"]]
    assert "<qt>Zone: &lt;b&gt;Town&lt;/b&gt; &amp; co</qt>" in record["tooltips"]
    with (files["folder"] / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["Region"]: row for row in csv.DictReader(file)}
    assert float(rows[f"'{FORMULA}"]["MAE (m)"]) == record["whole"][FORMULA][0]["mae"]
    assert rows[FAR]["MAE (m)"] == ""


def test_plots_are_exported(record, files):
    assert np.mean(np.ptp(Raster(files["folder"], "plot.png").values[:3], axis=0) > 50) > 0.01
    assert "Absolute error (m)" in "".join(
        ElementTree.parse(files["folder"] / "plot.svg").getroot().itertext()
    )


@pytest.mark.parametrize(("name", "low", "high"), [("lit_region", 0, np.inf), ("lit_bins", 1, 3)])
def test_a_region_and_its_bins_are_lit_on_the_map(record, files, error, name, low, high):
    colours, x, y = map_picture(record, files, name)
    lit, size = np.ptp(colours, axis=0) > 100, np.abs(error.at(x, y))
    bits = np.nan_to_num(Raster(files["zoned"], "regions.tif").at(x, y)[1]).astype(int)
    expected = (bits & HEIGHT_EDGES_BIT > 0) & (size >= low) & (size < high)
    assert (lit & expected).sum() / (lit | expected).sum() > 0.8


def test_the_palette_switch_recolours_the_map(record, files, error):
    for name, darkest in (("paper", (0, 0, 127)), ("colour_blind", (0, 21, 61))):
        colours, x, y = map_picture(record, files, name)
        assert np.median(colours[:, np.abs(error.at(x, y)) < 0.02], axis=1) == pytest.approx(darkest, abs=8)


def test_two_results_are_compared_where_both_lie(record, files, error):
    coarse = Raster(files["coarse"], "error.tif")
    first, second = record["compared"]["All"]
    assert_scores(first, error.inside(coarse.corners))
    assert_scores(second, coarse.values)
    own, other = np.abs(error.values), np.abs(coarse.at(*np.meshgrid(error.x, error.y)))
    wins, both = Raster(record["wins"]).values, np.isfinite(own + other)
    expected = np.select([own < other - 0.25, other < own - 0.25], [1, 2], 3)
    assert np.mean(wins[both] == expected[both]) > 0.999
    assert np.count_nonzero(wins) <= first["reference_pixels"]


def test_the_profile(record, files, error):
    profile = record["profile"]
    x, y = np.transpose(profile["points"])
    reference = Raster(files["zoned"], "scored_reference.tif").at(x, y)
    assert np.isfinite(reference).all()
    np.testing.assert_allclose(profile["reference"], reference)
    np.testing.assert_allclose(profile["result"], reference + error.at(x, y), atol=1e-3)
    assert profile["length"] == pytest.approx(np.hypot(np.ptp(x), np.ptp(y)), rel=0.002)


def test_the_walk_starts_at_the_worst_area(record, error):
    size = np.nan_to_num(np.abs(error.values))
    rows, columns = size.shape
    largest = max(
        size[y : y + 32, x : x + 32].sum() for y in range(0, rows, 32) for x in range(0, columns, 32)
    )
    first, second = (np.abs(error.inside(corners)) for corners, _, _ in record["worst"])
    assert np.nansum(second) < np.nansum(first) == pytest.approx(largest, rel=1e-4)
    assert f"{np.nanmean(first):.2f} m" in record["worst"][0][1]
    assert all(is_in_view for _, _, is_in_view in record["worst"])


def test_without_a_reference_the_figures_are_predicted(record, files):
    uncertainty = Raster(files["folder"], "sgm_uncertainty.tif").values
    assert_scores(record["predicted"]["All"][0], uncertainty)
    assert record["predicted_cards"] == ["Predicted MAE (m)", "Predicted within 1 m (%)", "Pixels"]
    assert record["dialog"] == "ifma:evaluate"


def test_a_sample_comes_first_and_is_marked(record, files):
    error = Raster(files["plain"], "error.tif")
    error.y = -0.5 - np.arange(error.y.size)[:, None]
    inside = np.abs(error.inside(record["plain"]["corners"])).astype(float)
    known = inside[np.isfinite(inside)]
    expected = {
        "epe": known.mean(),
        "d1": 100 * np.mean(known > 3),
        "completeness": 100 * known.size / inside.size,
    }
    (is_sample, sample), (is_still_sample, exact) = record["plain"]["answers"]
    assert is_sample and not is_still_sample
    assert {name: exact[name] for name in expected} == pytest.approx(expected)
    assert {name: sample[name] for name in expected} == pytest.approx(expected, rel=0.02)
    assert [rows[0][-1][0] == "≈" for rows in record["plain"]["marks"]] == [True, False]


def test_a_box_on_a_raster_with_an_rpc_holds_what_qgis_draws_there(record):
    assert record["warped"][0] == pytest.approx(record["warped"][1], abs=1)


def test_the_docks_survive_changes(record):
    assert "no result" in record["empty_text"]
    assert record["reopened"] == [2, True]
    assert record["replaced"]["All"] == record["whole"]["All"]
    assert max(record["dark_papers"]) < 0.3
    assert record["unloaded"] == []
    assert record["reloaded"] == ["Accuracy", "IFMA Stereo", "Match inspector", "Training"]


def test_the_inspector_explains_the_clicked_cell(record, error):
    match, point = record["inspected"]["match"], np.array(record["inspected"]["point"])
    assert match["value"] - match["truth"] == pytest.approx(error.at(*point), abs=0.1)
    assert record["hovered_column"] == pytest.approx(match["right"]["match"], abs=0.5)
    assert "outside" in record["outside"]["status"]


def test_the_inspectors_engine_stays_restarts_and_ends(record):
    first, same, restarted, last = record["engines"]
    assert first == same != restarted == last != 0
    assert record["after_death"]["match"]["value"] == record["inspected"]["match"]["value"]
    assert not record["engine_outlived"]
