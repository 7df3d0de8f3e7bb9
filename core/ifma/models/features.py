"""Image features: the backbone's, fused from coarse to fine with a stem of the image itself."""

from __future__ import annotations

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from ifma.models import backbone
from ifma.models.config import NetworkConfig
from ifma.models.layers import conv, enlarge, stack_channels

# The backbone's activations are about this much larger than the other layers'.
_BACKBONE_SCALE = 8.0


class Features(NamedTuple):
    stem: Tensor
    pyramid: list[Tensor]
    descriptors: Tensor


class FeatureExtractor(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        fine, middle, coarse = config.feature_widths
        self.backbone = backbone.MobileNet().requires_grad_(config.train_backbone)
        self.half_stem = conv(8, config.stem_width)
        self.quarter_stem = conv(config.stem_width, fine, stride=2)
        self.coarse = conv(backbone.WIDTHS[2], coarse)
        self.middle = nn.Sequential(conv(backbone.WIDTHS[1] + coarse, middle, 1), conv(middle, middle))
        self.fine = nn.Sequential(conv(backbone.WIDTHS[0] + middle + fine, fine, 1), conv(fine, fine))
        self.describe = nn.Conv2d(fine, config.descriptor_width, 1)

    def forward(self, image: Tensor) -> Features:
        """`image` is `B x 2 x H x W`: normalised grey and local contrast. The pyramid is 1/4 to 1/16."""
        taps = [tap / _BACKBONE_SCALE for tap in self.backbone(image[:, :1])]
        stem = self.half_stem(stack_channels(functional.pixel_unshuffle(image, 2)))
        coarse = self.coarse(taps[2])
        middle = self.middle(stack_channels(taps[1], enlarge(coarse, taps[1])))
        fine = self.fine(stack_channels(taps[0], enlarge(middle, taps[0]), self.quarter_stem(stem)))
        return Features(stem, [fine, middle, coarse], self.describe(fine))
