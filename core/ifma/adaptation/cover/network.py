"""The shipped land-cover network: its layers, its input and its file."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from ifma.adaptation.patches import CLASSES, Levels
from ifma.errors import InputError
from ifma.files import replace_whole
from ifma.models.backbone import WIDTHS, MobileNet

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("default.safetensors")
# Images with finer or coarser pixels are resampled into this range.
PIXEL_RANGE_M = 0.6, 1.2
MULTIPLE_PX = 16
_KEY = "ifma_cover"


def _layer(inputs: int, outputs: int, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class CoverNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = MobileNet(3, 3)
        self.context = nn.Sequential(_layer(WIDTHS[2], 48), _layer(48, 48, 2))
        self.decoder = nn.ModuleList([_layer(48 + WIDTHS[1], 32), _layer(32 + WIDTHS[0], 24)])
        self.head = nn.Sequential(nn.Conv2d(24, 4 * (len(CLASSES) + 1), 1), nn.PixelShuffle(2))

    def forward(self, image: Tensor) -> Tensor:
        """Logits at half the size, in the order of the class codes."""
        *skips, deepest = self.backbone(image.contiguous(memory_format=torch.channels_last))
        features = self.context(deepest)
        for layer, skip in zip(self.decoder, reversed(skips), strict=True):
            enlarged = functional.interpolate(features, scale_factor=2, mode="bilinear")
            features = layer(torch.cat([enlarged, skip], 1))
        return self.head(features)


def network_input(pixels: np.ndarray, levels: Levels) -> np.ndarray:
    """Alike for any bit depth, with half of the colour cast gone and glints compressed; 0 on nodata."""
    middle = (levels.middle + levels.middle.mean()) / 2
    return np.nan_to_num(2 * np.arcsinh((pixels - middle) * np.float32(2.2 / levels.span)))


def save_network(path: Path, network: CoverNetwork, notes: dict) -> None:
    tensors = {name: value.half().contiguous() for name, value in network.state_dict().items()}
    replace_whole(path, save(tensors, {_KEY: json.dumps({"format_version": FORMAT_VERSION, "notes": notes})}))


def load_network(path: Path) -> CoverNetwork:
    try:
        with safe_open(path, "pt") as file:
            version = json.loads((file.metadata() or {})[_KEY])["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(f"{path} was saved by a newer IFMA Stereo. Upgrade to use it.")
        network = CoverNetwork()
        network.load_state_dict(load_file(path))
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} is not a whole IFMA Stereo land-cover model ({str(error)[:120]}). Give --cover-model "
            "'default', or a SegFormer's folder."
        ) from error
    return network.eval()
