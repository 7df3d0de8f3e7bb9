"""Image features: the backbone's and any foundation model's, fused from coarse to fine with an image stem."""

from __future__ import annotations

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from ifma.models import backbone
from ifma.models.config import NetworkConfig
from ifma.models.layers import Enlargement, conv, stack_channels

# The backbone's activations are about this much larger than the other layers'.
_BACKBONE_SCALE = 8.0
_LEVELS = ("fine", "middle", "coarse", "coarsest")


class Features(NamedTuple):
    """The stem is at 1/2, and the pyramid runs from 1/4 down."""

    stem: Tensor
    pyramid: list[Tensor]


def picture_of(image: Tensor) -> Tensor:
    """Of an input's channels (grey, local contrast and perhaps colour), the colour or else the grey."""
    return image[:, 2:] if image.shape[1] > 2 else image[:, :1]


def picture_width(config: NetworkConfig) -> int:
    return 3 if config.colour else 1


class FeatureExtractor(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        widths, self._is_full = config.feature_widths, config.full_fusion
        self.backbone = backbone.MobileNet(picture_width(config), len(widths)).requires_grad_(
            config.train_backbone
        )
        self.half_stem = conv(4 * (2 + 3 * config.colour), config.stem_width, normalised=self._is_full)
        self.quarter_stem = conv(config.stem_width, widths[0], stride=2, normalised=self._is_full)
        self.enlargements = nn.ModuleList(Enlargement(width, self._is_full) for width in widths[1:])
        for level, (width, below) in enumerate(zip(widths, (*widths[1:], 0), strict=True)):
            inputs = backbone.WIDTHS[level] + config.foundation_width + below
            if self._is_full or not below:
                fusion = conv(inputs, width, normalised=self._is_full)
            else:
                fusion = nn.Sequential(conv(inputs + width * (level == 0), width, 1), conv(width, width))
            self.add_module(_LEVELS[level], fusion)
        last = nn.Conv2d(config.fine_width, config.descriptor_width, 1)
        first = conv(config.fine_width, config.fine_width, normalised=True) if self._is_full else None
        self.describe = nn.Sequential(first, last) if first else last

    def forward(self, image: Tensor, foundation_maps: list[Tensor]) -> Features:
        taps = self.backbone(picture_of(image))
        stem = self.half_stem(stack_channels(functional.pixel_unshuffle(image, 2)))
        quarter_stem, pyramid = self.quarter_stem(stem), list[Tensor]()
        for level, tap in reversed(list(enumerate(taps))):
            inputs = [tap / _BACKBONE_SCALE, *foundation_maps[level : level + 1]]
            inputs += [self.enlargements[level](pyramid[0], tap)] if pyramid else []
            inputs += [quarter_stem] if level == 0 and not self._is_full else []
            pyramid.insert(0, self.get_submodule(_LEVELS[level])(stack_channels(*inputs)))
        if self._is_full:
            pyramid[0] = stack_channels(pyramid[0], quarter_stem)
        return Features(stem, pyramid)
