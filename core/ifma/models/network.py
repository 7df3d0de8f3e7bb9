"""IFMA-Stereo: features, attention, a geometry volume, plain and joint iterations, and refinement."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ifma.models.alignment import align_depth
from ifma.models.attention import RowAttention
from ifma.models.config import NetworkConfig
from ifma.models.features import FeatureExtractor, picture_of
from ifma.models.foundation import Foundation, FoundationFeatures
from ifma.models.frequency import FrequencyRefinement
from ifma.models.layers import enlarge, stack_channels, warp_strip
from ifma.models.lookup import Lookup, ProbabilityLookup, PyramidLookup
from ifma.models.outlook import Outlook
from ifma.models.refinement import Refinement
from ifma.models.update import Cue, new_update
from ifma.models.upsampling import Confidence, ConvexUpsampling
from ifma.models.volume import SCALE, Aggregation, correlate, mean_disparity, peak_disparity

INITIAL, PLAIN, ALIGNED, MONO, STEREO = "initial", "plain", "aligned mono", "mono", "stereo"


class Inputs(NamedTuple):
    """`left` is `B x C x H x W` and `strip` is `count` wider; H, W and count divide by 16.

    Candidate j of column x is strip column `x + count - j`, and height must grow with j. The channels are
    grey, local contrast and perhaps colour, 0 on nodata. `ifma.matching.inputs` makes all of this.
    """

    left: Tensor
    strip: Tensor
    evidence: Tensor | None = None
    hints: Tensor | None = None
    # The foundation model's view of each image, when it is already known.
    frozen: tuple[FoundationFeatures, FoundationFeatures] | None = None


class Step(NamedTuple):
    """An estimate at a quarter of the size, and at full size if that was asked for or needed."""

    branch: str
    coarse: Tensor
    fine: Tensor | None


class Prediction(NamedTuple):
    """Disparities count candidates, in pixels.

    `logits` are `B x h x w x N`, over equal parts of the range.
    """

    logits: Tensor
    steps: list[Step]
    disparity: Tensor
    log_error: Tensor
    visible_logit: Tensor


class StereoNetwork(nn.Module):
    def __init__(self, config: NetworkConfig, foundation: Foundation | None = None) -> None:
        super().__init__()
        if config.foundation_width != (foundation.width if foundation else 0):
            raise ValueError("the foundation model does not fit this configuration")
        self.config = config
        self.features = FeatureExtractor(config)
        self.attention = RowAttention(config.fine_width, config.attention_pairs)
        self.aggregation = Aggregation(config)
        self.outlook = Outlook(config) if config.outlook_widths else None
        self.update = new_update(config, is_joint=False)
        self.upsampling = ConvexUpsampling(config)
        if config.joint_iterations:
            self.mono_update, self.stereo_update = (new_update(config, is_joint=True) for _ in range(2))
            self.mono_upsampling = ConvexUpsampling(config)
        if config.refinement != "none":
            self.refinement = (Refinement if config.refinement == "choice" else FrequencyRefinement)(config)
        if config.refinement != "choice":
            self.confidence = Confidence(config)
        for module in self.modules():
            if isinstance(module, nn.Conv2d | nn.Conv3d | nn.ConvTranspose2d | nn.ConvTranspose3d):
                layout = torch.channels_last if module.weight.ndim == 4 else torch.channels_last_3d
                module.to(memory_format=layout)  # type: ignore[call-overload]
        self.foundation = foundation

    def with_frozen(self, inputs: Inputs) -> Inputs:
        """Inputs that will be matched many times need pass through the foundation model only once."""
        if self.foundation is None or inputs.frozen:
            return inputs
        left, strip = (picture_of(image).expand(-1, 3, -1, -1) for image in (inputs.left, inputs.strip))
        views = self.foundation(left, bool(self.config.joint_iterations)), self.foundation(strip, False)
        return inputs._replace(frozen=views)

    def forward(self, inputs: Inputs, upsample_steps: bool = False) -> Prediction:
        config, (left, strip, evidence, hints, frozen) = self.config, self.with_frozen(inputs)
        stem, pyramid = self.features(left, frozen[0].maps if frozen else [])
        attended = self.attention(
            pyramid[0], self.features(strip, frozen[1].maps if frozen else []).pyramid[0]
        )
        logits, probability, lookup, disparity = self._build_volume(attended, pyramid, evidence)
        first_states, context = self.update.start(picture_of(left), pyramid[0])
        if self.outlook:
            disparity, state, briefing = self.outlook(disparity, probability, pyramid)
            first_states, context = [first_states[0] + state.tanh()], [context[0] + briefing]
        states, steps, middle = first_states, list[Step](), (strip.shape[-1] - left.shape[-1]) / 2

        def record(branch: str, coarse: Tensor, state: Tensor, is_last: bool = False) -> None:
            upsample = self.mono_upsampling if branch == MONO else self.upsampling
            steps.append(
                Step(branch, coarse, upsample(coarse, state, stem) if upsample_steps or is_last else None)
            )

        record(INITIAL, disparity, states[0])
        plain = (self.training and config.training_iterations) or config.iterations
        for remaining in reversed(range(plain)):
            disparity = disparity.detach()
            states, change = self.update(states, context, [Cue(disparity - middle, lookup(disparity))])
            disparity = disparity + change
            record(PLAIN, disparity, states[0], not remaining and not config.joint_iterations)

        if frozen and frozen[0].depth is not None:
            valid = functional.avg_pool2d((left != 0).any(1, keepdim=True).float(), SCALE) > 0.5
            mono, mono_states = align_depth(frozen[0].depth, disparity, valid), first_states
            steps.append(Step(ALIGNED, mono, enlarge(mono, left) if upsample_steps else None))
            for remaining in reversed(range(config.joint_iterations)):
                mono, disparity = mono.detach(), disparity.detach()
                cues = [
                    Cue(
                        own - middle,
                        stack_channels(lookup(own), warp_strip(attended[1], own / SCALE) - attended[0]),
                    )
                    for own in (mono, disparity)
                ]
                mono_states, mono_change = self.mono_update(mono_states, context, cues)
                states, change = self.stereo_update(states, context, cues[::-1])
                mono, disparity = mono + mono_change, disparity + change
                record(MONO, mono, mono_states[0], not remaining)
                record(STEREO, disparity, states[0], not remaining)

        # Stereo first, then any mono.
        last = [step.fine for step in steps[: -3 if config.joint_iterations else -2 : -1]]
        if config.refinement == "choice":
            contrasts = left[:, 1:2], strip[:, 1:2]
            return Prediction(
                logits, steps, *self.refinement(last[0], disparity, hints, contrasts, [stem, states[0]])
            )
        final = (
            last[0]
            if config.refinement == "none"
            else self.refinement(last, picture_of(left), picture_of(strip))
        )
        return Prediction(logits, steps, final, *self.confidence(disparity, states[0], stem))  # type: ignore[arg-type]

    def _build_volume(
        self, attended: tuple[Tensor, Tensor], pyramid: list[Tensor], evidence: Tensor | None
    ) -> tuple[Tensor, Tensor, Lookup, Tensor]:
        """The logits, their softmax, the lookup and the first disparity."""
        left, strip = map(self.features.describe, attended)
        correlation = correlate(left, strip, self.config.correlation_groups, cosine=evidence is not None)
        geometry, logits = self.aggregation(correlation, evidence, pyramid)
        if evidence is not None:
            probability = logits.detach().softmax(-1)
            return logits, probability, ProbabilityLookup(geometry, probability), peak_disparity(probability)
        all_pairs, probability = left.movedim(1, -1) @ strip.transpose(1, 2), logits.softmax(-1)
        return logits, probability, PyramidLookup(geometry, all_pairs), SCALE * mean_disparity(probability)
