"""Land cover by any SegFormer that transformers can load."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from ifma.adaptation.cover.mapping import mapped, mapping_by_names, parse_mapping
from ifma.adaptation.patches import Patch
from ifma.adaptation.variants.photographs import Stretch
from ifma.errors import InputError
from ifma.models.devices import choose_device
from ifma.models.hub import frozen_model, loading

_IMAGENET_MEAN, _IMAGENET_DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_CONTEXT_PX, _MULTIPLE_PX = 32, 32


class SegformerCover:
    def __init__(self, source: str, classes: str | None, device: str) -> None:
        self.files: list[Path] = []
        self._device = choose_device(device)
        self._model = _load(source).to(self._device)
        labels = self._model.config.id2label
        self._mapping = parse_mapping(classes, labels) if classes else mapping_by_names(labels, source)

    def classes(self, patch: Patch) -> np.ndarray:
        around = patch.box.grown(_CONTEXT_PX) & patch.view.box
        photograph = Stretch.of(patch).to_bytes(patch.read(around))
        image = (photograph / np.float32(255) - _IMAGENET_MEAN) / _IMAGENET_DEVIATION
        padded = np.pad(image, [*((0, -side % _MULTIPLE_PX) for side in around.shape), (0, 0)], "symmetric")
        with torch.inference_mode():
            logits = self._model(torch.from_numpy(padded).permute(2, 0, 1)[None].to(self._device)).logits
            # Enlarging every one of 150 classes would take gigabytes.
            present = logits.argmax(1).unique()
            enlarged = functional.interpolate(logits[:, present], padded.shape[:2], mode="bilinear")
            labels = present[enlarged[0].argmax(0)].cpu().numpy()
        return mapped(labels[patch.box.within(around)], self._mapping)


def _load(source: str) -> Any:
    remedy = "Give --cover-model 'default', or a SegFormer's hub name or folder with safetensors weights."
    with loading(source, remedy) as transformers:
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        if config.model_type != "segformer" or config.num_channels != 3:
            raise InputError(f"{source} is not a SegFormer for red, green and blue. {remedy}")
        return frozen_model(transformers.SegformerForSemanticSegmentation, source)
