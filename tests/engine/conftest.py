import os
from pathlib import Path

import numpy as np
import pytest
import rasterio
from rasterio.warp import Resampling, reproject

import ifma
from ifma.geometry.rpc import Rpc
from ifma.io.cameras import from_rasterio, to_rasterio


class Rasters:
    @staticmethod
    def read(path):
        with rasterio.open(path) as raster:
            return raster.read(1)

    @staticmethod
    def like(path, reference):
        """`path` on the grid of `reference`."""
        with rasterio.open(path) as source, rasterio.open(reference) as target:
            placed = np.full(target.shape, np.nan, np.float32)
            grid = {"dst_transform": target.transform, "dst_crs": target.crs, "dst_nodata": np.nan}
            reproject(rasterio.band(source, 1), placed, resampling=Resampling.nearest, **grid)
        return placed

    def error(self, path, truth):
        return self.like(path, truth) - self.read(truth)

    @staticmethod
    def write(path, pixels, camera=None, **profile):
        bands = pixels.reshape(-1, *pixels.shape[-2:])
        size = {"count": len(bands), "height": bands.shape[1], "width": bands.shape[2], "dtype": bands.dtype}
        with rasterio.open(
            path, "w", "GTiff", rpcs=camera and to_rasterio(camera), **size, **profile
        ) as raster:
            raster.write(bands)
        return path

    @staticmethod
    def camera(path):
        with rasterio.open(path) as raster:
            return from_rasterio(raster.rpcs)


@pytest.fixture(scope="session")
def rasters():
    return Rasters()


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """The paths of view_1, view_2 and truth_dsm."""
    outputs = ifma.render(output=tmp_path_factory.mktemp("town"), size=384, seed=1)["outputs"]
    return {name: Path(path) for name, path in outputs.items()}


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("IFMA_DATA"):
        pytest.skip("IFMA_DATA does not name the folder of real imagery")
    return Path(os.environ["IFMA_DATA"])


@pytest.fixture
def random_cameras():
    """Two mildly non-linear cameras of 0.5 m that look at one random place from different directions."""

    def make(rng, longitude=None):
        centre = np.array(
            [rng.uniform(-179, 179) if longitude is None else longitude, rng.uniform(-70, 70), 900]
        )
        scale = np.array([0.05 / np.cos(np.radians(centre[1])), 0.05, 600])
        azimuth, cameras = rng.uniform(0, 2 * np.pi), []
        for direction in (azimuth, azimuth + rng.uniform(2, 4)):
            numerators, denominators = rng.normal(0, 1e-4, (2, 20, 2))
            turn, lean = rng.uniform(0, 2 * np.pi), rng.uniform(0.1, 0.4) * 600 / 5560
            numerators[1:3] += [[np.cos(turn), -np.sin(turn)], [-np.sin(turn), -np.cos(turn)]]
            numerators[3] += lean * np.array([np.cos(direction), np.sin(direction)]) @ numerators[1:3]
            denominators[0] = 1
            cameras.append(
                Rpc(centre, scale, np.full(2, 400.0), np.full(2, 11120.0), numerators, denominators)
            )
        return tuple(cameras)

    return make


@pytest.fixture(scope="session")
def make_foundation(tmp_path_factory):
    """Depth Anything's real architecture, small and with random weights, in a folder."""

    def make(seed, backbone=None, **settings):
        import torch
        import transformers

        torch.manual_seed(seed)
        small = {
            "hidden_size": 24,
            "num_hidden_layers": 4,
            "num_attention_heads": 2,
            "out_indices": [1, 2, 3, 4],
        }
        inner = (
            backbone.config if backbone else transformers.Dinov2Config(**small, reshape_hidden_states=False)
        )
        widths = (
            {}
            if backbone
            else {"reassemble_hidden_size": 24, "neck_hidden_sizes": [8] * 4, "fusion_hidden_size": 8}
        )
        config = transformers.DepthAnythingConfig(
            backbone_config=inner, initializer_range=0.1, **widths, **settings
        )
        model = transformers.DepthAnythingForDepthEstimation(config)
        model.head.conv3.weight.data.abs_()
        if backbone:
            model.backbone.load_state_dict(backbone.state_dict())
        folder = tmp_path_factory.mktemp("foundation")
        model.save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def tiny_foundation(make_foundation):
    return make_foundation(0)


@pytest.fixture(scope="session")
def rectified(town, tmp_path_factory):
    """The town's pair from `rectify`, with its exact truth."""
    settings = {
        "output": tmp_path_factory.mktemp("pair"),
        "reference": town["truth_dsm"],
        "no_register": True,
    }
    outputs = ifma.rectify(town["view_1"], town["view_2"], **settings)["outputs"]
    return {name: Path(path) for name, path in outputs.items()}
