"""IFMA-Stereo: features, a geometry volume, recurrent updates and refinement."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ifma.models.config import NetworkConfig
from ifma.models.features import FeatureExtractor
from ifma.models.refinement import Refinement
from ifma.models.update import ConvexUpsampling, Update
from ifma.models.volume import Aggregation, Lookup, correlate, peak_disparity


class Prediction(NamedTuple):
    """Disparities count candidates, in pixels. `logits` and `steps` are at a quarter of the size."""

    logits: Tensor
    steps: list[Tensor]
    upsampled: Tensor
    disparity: Tensor
    log_error: Tensor
    visible_logit: Tensor


class StereoNetwork(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.features = FeatureExtractor(config)
        self.aggregation = Aggregation(config)
        self.update = Update(config)
        self.upsampling = ConvexUpsampling(config)
        self.refinement = Refinement(config)
        for module in self.modules():
            if isinstance(module, nn.Conv2d | nn.Conv3d | nn.ConvTranspose3d):
                layout = torch.channels_last if module.weight.ndim == 4 else torch.channels_last_3d
                module.to(memory_format=layout)  # type: ignore[call-overload]

    def forward(self, left: Tensor, strip: Tensor, evidence: Tensor, hints: Tensor) -> Prediction:
        """Match `B x 2 x H x W` against `B x 2 x H x (W + count)`; H, W and count divide by 16.

        Candidate j of column x is strip column `x + count - j`, and height must grow with j.
        `ifma.matching.evidence.network_inputs` makes all four arguments.
        """
        stem, pyramid, descriptors = self.features(left)
        correlation = correlate(descriptors, self.features(strip).descriptors, self.config.correlation_groups)
        geometry, logits = self.aggregation(correlation, evidence, pyramid)
        probability = logits.detach().softmax(-1)
        lookup = Lookup(geometry, probability)
        disparity, steps = peak_disparity(probability), []
        state, context = self.update.start(pyramid[0])
        for _ in range(self.config.iterations):
            state, disparity = self.update(state, context, lookup, disparity.detach())
            steps.append(disparity)
        upsampled = self.upsampling(disparity, state, stem)
        refined = self.refinement(upsampled, disparity, hints, (left[:, 1:], strip[:, 1:]), [stem, state])
        return Prediction(logits, steps, upsampled, *refined)
