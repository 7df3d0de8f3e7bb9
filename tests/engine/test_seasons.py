import base64
import csv
import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import cv2
import numpy as np
import pytest

import ifma
from ifma.adaptation.patches import BUILDINGS, SEASONS, TREES, WATER, Patch
from ifma.adaptation.variants import gemini
from ifma.adaptation.variants.check import GeometricCheck
from ifma.adaptation.variants.shadows import Relief, find_sun, lifted, outline
from ifma.adaptation.variants.sources import checked_variants, load_season_source
from ifma.cli.main import main
from ifma.geometry.box import Box
from ifma.io.views import Source, View
from ifma.jobs.render import camera_of
from ifma.training.renderer.dates import Sky
from ifma.training.renderer.landscape import TOWN
from ifma.training.renderer.lighting import illuminate
from ifma.training.renderer.raycast import Viewpoint, render_view
from ifma.training.sample_town import SampleTown

KEY = "not-a-real-key"


@pytest.fixture(scope="module")
def image(town, rasters):
    """Not square, and no multiple of a block."""
    return np.dstack([rasters.read(town["view_1"])[:333, :371].astype(np.float32)] * 3)


@pytest.fixture(scope="module")
def check(image):
    return GeometricCheck(image, np.full(image.shape[:2], BUILDINGS, np.uint8))


def moved(image, x, y):
    shift = np.array([[1, 0, x], [0, 1, y]], float)
    return cv2.warpAffine(
        image, shift, image.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )


def texture(seed, shape):
    return 100 + 60 * cv2.GaussianBlur(
        np.random.default_rng(seed).standard_normal(shape, np.float32), (0, 0), 1.2
    )


@pytest.mark.parametrize("recolour", [lambda x: x**0.5 * np.float32([9, 5, 2]) + 40, lambda x: 4000 - x])
def test_a_recolouring_passes(check, image, recolour):
    verdict = check(recolour(image))
    assert verdict.rejection is None and verdict.trusted.all()


@pytest.mark.parametrize("angle", np.random.default_rng(0).uniform(0, 2 * np.pi, 4))
def test_a_shift_is_measured_in_any_direction(check, image, angle):
    direction = np.array([np.cos(angle), np.sin(angle)])
    shift_px = float(check(moved(image, *2 * direction)).rejection.removeprefix("It is shifted by ")[:3])
    assert shift_px == pytest.approx(2, abs=0.15)
    assert "shifted" in check(moved(image, *0.8 * direction)).rejection
    assert check(moved(image, *0.25 * direction)).rejection is None


def test_a_moved_part_is_distrusted_and_a_large_one_rejects(check, image):
    variant = image.copy()
    variant[128:192, 192:256] = moved(image, 3, 0)[128:192, 192:256]
    verdict = check(variant)
    assert verdict.rejection is None and not verdict.trusted[128:192, 192:256].any()
    assert verdict.trusted[:96].all() and verdict.trusted[:, :160].all()
    variant[:, 256:] = moved(image, 0, 3)[:, 256:]
    assert "of its blocks" in check(variant).rejection


def test_trees_may_change_but_buildings_may_not_vanish():
    ground, cover = np.dstack([texture(0, (256, 256))] * 3), np.zeros((256, 256), np.uint8)
    source = ground.copy()
    for corner in (30, 110, 190):
        source[corner : corner + 14, 40:54], cover[corner : corner + 14, 40:54] = 250, BUILDINGS
    cover[:, 128:], variant = TREES, source.copy()
    variant[:, 128:] = texture(1, (256, 128))[..., None]
    assert GeometricCheck(source, cover)(variant).rejection is None
    smeared = np.where(cv2.dilate(np.uint8(cover == BUILDINGS), np.ones((9, 9)))[..., None], 100, source)
    assert "buildings' edges" in GeometricCheck(source, cover)(smeared).rejection


def test_known_shadow_edges_excuse_moved_shadows_but_no_shift():
    ground, cover = np.dstack([100 + texture(0, (256, 256)) / 20] * 3), np.zeros((256, 256), np.uint8)
    old, new = (own % 24 < 12 for own in np.indices(cover.shape))
    source, variant = (ground * np.where(own, 0.3, 1).astype(np.float32)[..., None] for own in (old, new))
    check, edges = GeometricCheck(source, cover), outline(old) | outline(new)
    assert check(variant).rejection and check(variant, edges).rejection is None
    assert check(moved(variant, 2, 0), edges).rejection


def test_what_cannot_be_checked_is_rejected(check, image):
    assert "size" in check(image[1:]).rejection
    assert "Nothing" in GeometricCheck(image, np.full(image.shape[:2], WATER, np.uint8))(image).rejection
    assert "Nothing" in GeometricCheck(image * 0 + 7, np.zeros(image.shape[:2], np.uint8))(image).rejection
    assert check(image * 0).rejection and check(np.ascontiguousarray(image[::-1])).rejection


@pytest.mark.parametrize("seed", range(4))
def test_a_leaning_towers_shadow_starts_at_its_foot(seed):
    rng = np.random.default_rng(seed)
    lean, sky = rng.uniform(-0.7, 0.7, 2), Sky(rng.uniform(0, 2 * np.pi), rng.uniform(0.45, 0.6), 0)
    heights = np.zeros((240, 260), np.float32)
    for height_m in np.arange(0, 20.1, 0.25):
        x, y = (np.array([130, 120]) + lean * height_m).round().astype(int)
        heights[y - 4 : y + 5, x - 4 : x + 5] = height_m
    shade = Relief(heights + 700, 0.5, lean).shade(sky)
    length = -sky.sun[:2] / sky.sun[2] * 20 / 0.5
    at = [
        tuple((np.array([130, 120]) + share * length).round().astype(int)[::-1])
        for share in (0.85, 1.25, -0.85)
    ]
    assert [shade[own] for own in at] == [1, 0, 0]
    assert not shade[heights == 20].any()


def test_the_old_sun_is_found_and_its_shadows_lifted():
    heights, sky = np.zeros((256, 256), np.float32), Sky(2.1, 0.7, 0)
    for x, y in np.random.default_rng(0).integers(20, 220, (12, 2)):
        heights[y : y + 18, x : x + 24] = 9
    relief, sunlit = Relief(heights, 0.5, np.zeros(2)), (texture(0, heights.shape) + 100) / 400
    shade = relief.shade(sky)
    shaded = sunlit * (1 - 0.7 * cv2.GaussianBlur(shade, (0, 0), 0.7))
    found = find_sun(relief, shaded, None)
    assert (found.azimuth, found.elevation) == pytest.approx((2.1, 0.7), abs=0.07)
    light, kept = lifted(shaded[..., None], relief, found, heights < 0)
    assert kept == pytest.approx([0.3], abs=0.04)
    assert np.abs(light[..., 0] / sunlit - 1)[shade == 1].mean() < 0.08
    assert find_sun(relief, sunlit, None) is None


def test_recast_shadows_are_the_renderers_own(rasters, tmp_path):
    """At 45° north the winter sun is low and in the south, whichever way the image is turned."""
    scene, side = SampleTown(256, 1, TOWN).scene, 256
    viewpoint = Viewpoint(np.array([[0, 0.5, 30], [-0.5, 0, 158]]), (0.2, -0.15), (side, side))
    high_sun, *winter_suns = (
        render_view(scene, illuminate(scene, Sky(*angles, 0.3)), viewpoint)
        for angles in [
            (0, 1.45),
            *((azimuth, 0.42) for azimuth in np.arange(-2, 3) * 0.3 + np.pi / 2),
            (-np.pi / 2, 0.42),
        ]
    )
    path = rasters.write(tmp_path / "noon.tif", 1000 * high_sun.radiance)
    with View(Source(path)) as view:
        patch = Patch(view, view.box, 0.5, camera_of(viewpoint), high_sun.height_m)
        *_, winter = load_season_source(cache=tmp_path).drafts(
            patch, patch.read(), np.zeros((side, side), np.uint8)
        )
    made = np.log(winter.pixels[..., 0] / (1000 * high_sun.radiance)).ravel()
    *southern, northern = (
        np.corrcoef(made, np.log(own.radiance / high_sun.radiance).ravel())[0, 1] for own in winter_suns
    )
    assert max(southern) > 0.4 and max(southern) > northern + 0.25


def test_patches_join_and_keep_their_nodata(image, rasters, tmp_path):
    coloured = image * np.float32([0.9, 1.1, 0.8])
    coloured[100:120, 200:230] = np.nan
    cover, source = np.zeros(image.shape[:2], np.uint8), load_season_source(cache=tmp_path, seed=3)
    cover[:60] = TREES
    with View(Source(rasters.write(tmp_path / "colour.tif", coloured.transpose(2, 0, 1)))) as view:
        whole = checked_variants(source, Patch(view, view.box, 0.5), cover)
        part = checked_variants(source, Patch(view, Box(150, 0, 371, 333), 0.5), cover[:, 150:])
    for variant, piece in zip(whole, part, strict=True):
        assert (
            np.array_equal(np.isnan(variant.pixels), np.isnan(coloured))
            and variant.pixels.dtype == np.float32
        )
        assert not variant.trusted[100:120, 200:230].any() and "not recast" in variant.note
        assert np.allclose(variant.pixels[:, 170:], piece.pixels[:, 20:], rtol=0.01, equal_nan=True)
    summer, autumn = (variant.pixels[:50].mean((0, 1)) for variant in whole[1:3])
    assert summer[1] > summer[0] and autumn[0] > autumn[1]


def test_what_seasons_writes_is_taken_back(town, rasters, tmp_path):
    first = ifma.seasons(town["view_2"], output=tmp_path / "made", dsm=town["truth_dsm"])
    assert (first["accepted"], first["rejected"], first["warnings"]) == (4, 0, [])
    again = ifma.seasons(town["view_2"], output=tmp_path / "again", variants=tmp_path / "made")
    assert again["images"] == first["images"] and rasters.read(again["outputs"]["shadow_edges_1"]).max() == 15
    for season in SEASONS:
        made, taken = (rasters.read(result["outputs"][f"{season}_1"]) for result in (first, again))
        assert np.array_equal(made, taken) and np.abs(made - rasters.read(town["view_2"])).mean() > 10
    cameras = [rasters.camera(path) for path in (town["view_2"], first["outputs"]["winter_1"])]
    assert np.allclose(*(camera.project(cameras[0].ground_offset) for camera in cameras))
    assert json.loads(Path(first["outputs"]["report"]).read_text())["format_version"] == 1
    assert cv2.imread(first["outputs"]["sheet"]).shape[1] > 1500


@pytest.fixture
def photograph(image, rasters, tmp_path):
    """An 8-bit image, and the option that spares it the land-cover model."""
    pixels = (image * np.float32([0.16, 0.17, 0.15])).clip(0, 255).astype(np.uint8)
    path = rasters.write(tmp_path / "=JAX_004_001_RGB.tif", pixels.transpose(2, 0, 1))
    return (
        path,
        pixels,
        {"cover_raster": rasters.write(tmp_path / "open.tif", pixels[..., 0] * 0), "pixel_size": 0.5},
    )


def test_a_folder_named_as_seasonstereos_is_checked(photograph, rasters, tmp_path):
    path, pixels, options = photograph
    folder = tmp_path / "synthetic" / "Track3-RGB-1" / "JAX_004"
    folder.mkdir(parents=True)
    with pytest.raises(ifma.InputError, match="holds no variant"):
        ifma.seasons(path, output=tmp_path / "out", variants=tmp_path / "synthetic", **options)
    for season, variant in (
        ("SPRING", 255 - pixels),
        ("SUMMER", moved(pixels, 2, 0)),
        ("AUTUMN", pixels[9:]),
    ):
        cv2.imwrite(str(folder / f"{path.stem}_{season}.png"), variant[..., ::-1])
    outputs = ifma.seasons(path, output=tmp_path / "out", variants=tmp_path / "synthetic", **options)[
        "outputs"
    ]
    assert np.array_equal(rasters.read(outputs["spring_1"]), 255 - pixels[..., 0])
    assert np.isnan(rasters.read(outputs["summer_1"])).all()
    rows = list(csv.DictReader(Path(outputs["rejections"]).read_text("utf-8-sig").splitlines()))
    assert [(row["season"], row["reason"][:19]) for row in rows] == [
        ("summer", "It is shifted by 2."),
        ("autumn", "It has 371 x 324 px"),
        ("winter", "The folder has no s"),
    ]
    assert rows[0]["image"] == f"'{path.name}"


@pytest.fixture
def editor(monkeypatch):
    """A stand-in for the service, which plays its `script` and then inverts whatever it is sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.path.rpartition("/")[2], self.headers["x-goog-api-key"]))
            status, answer = server.script.pop(0) if server.script else (200, lambda pixels: 255 - pixels)
            if callable(answer):
                sent = base64.urlsafe_b64decode(request["contents"][0]["parts"][0]["inlineData"]["data"])
                edited = answer(cv2.imdecode(np.frombuffer(sent, np.uint8), cv2.IMREAD_COLOR))
                data = base64.b64encode(cv2.imencode(".png", edited)[1]).decode()
                parts = [{"text": "Here it is."}, {"inlineData": {"mimeType": "image/png", "data": data}}]
                answer = {
                    "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]
                }
            body = json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.script = [], []
    for name in ("GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    monkeypatch.setattr(gemini, "RETRYING", {"attempts": 2, "initial_delay": 0.001, "jitter": 0.001})
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def failure(code, message="No."):
    return code, {"error": {"code": code, "message": message}}


def test_the_hosted_editor_is_announced_retried_checked_and_cached(
    editor, photograph, rasters, tmp_path, caplog
):
    path, pixels, options = photograph
    options |= {"editor": "gemini", "output": tmp_path / "out", "overwrite": True}
    caplog.set_level(logging.DEBUG)
    assert ifma.seasons(path, dry_run=True, **options)["uploads"] == 4
    with pytest.raises(ifma.InputError, match="would upload 4"):
        ifma.seasons(path, most_uploads=3, **options)
    assert not editor.requests and not (tmp_path / "out").exists()

    editor.script = [failure(429), (200, lambda sent: 255 - sent), failure(429), failure(429)]
    with pytest.raises(ifma.IfmaError, match="cached"):
        ifma.seasons(path, **options)
    editor.requests.clear()
    editor.script = [
        (200, lambda sent: moved(sent, 0, 2)),
        (200, {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}),
        (200, {"candidates": [{"finishReason": "IMAGE_SAFETY"}]}),
    ]
    events = []
    result = ifma.seasons(
        path, on_event=lambda event: events.append((len(editor.requests), event)), **options
    )
    assert events[0][0] == 0 and events[0][1]["message"].startswith("3 images will be uploaded")
    assert editor.requests == [("gemini-3-pro-image:generateContent", KEY)] * 3
    assert np.array_equal(rasters.read(result["outputs"]["spring_1"]), 255 - pixels[..., 0])
    reasons = Path(result["outputs"]["rejections"]).read_text("utf-8")
    assert all(word in reasons for word in ("shifted by 2", "PROHIBITED_CONTENT", "IMAGE_SAFETY"))

    assert ifma.seasons(path, most_uploads=0, **options)["accepted"] == 1 and len(editor.requests) == 3
    written = b"".join(file.read_bytes() for file in (tmp_path / "out").rglob("*.*"))
    assert KEY.encode() not in written and KEY not in caplog.text + str(events)


def test_a_wrong_or_missing_key_exits_2_and_is_not_shown(editor, photograph, tmp_path, capsys, monkeypatch):
    path, _, options = photograph
    arguments = ["seasons", str(path), "--editor=gemini", f"--cover-raster={options['cover_raster']}"]
    arguments += ["--json", "-o", str(tmp_path / "out")]
    editor.script = [failure(400, f"The key {KEY} is not valid.")]
    assert main(arguments) == 2
    shown = "".join(capsys.readouterr())
    assert "is not valid" in shown and KEY not in shown
    monkeypatch.delenv("GEMINI_API_KEY")
    assert main(arguments) == 2 and "has no key" in capsys.readouterr().err
    assert len(editor.requests) == 1 and not (tmp_path / "out").exists()
