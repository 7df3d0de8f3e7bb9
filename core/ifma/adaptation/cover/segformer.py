"""Land cover by any SegFormer that transformers can load."""

from __future__ import annotations

from contextlib import suppress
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

# As in transformers' SegformerImageProcessor, for what a model's preprocessor_config.json does not say.
_PREPROCESSING = {
    "do_rescale": True,
    "rescale_factor": 1 / 255,
    "do_normalize": True,
    "image_mean": (0.485, 0.456, 0.406),
    "image_std": (0.229, 0.224, 0.225),
}
_CONTEXT_PX, _MULTIPLE_PX = 32, 32


class SegformerCover:
    def __init__(self, source: str, classes: str | None, device: str) -> None:
        self.files: list[Path] = []
        self._device = choose_device(device)
        model, self._preprocessing = _load(source)
        self._model = model.to(self._device)
        labels = self._model.config.id2label
        self._mapping = parse_mapping(classes, labels) if classes else mapping_by_names(labels, source)

    def classes(self, patch: Patch) -> np.ndarray:
        around = patch.box.grown(_CONTEXT_PX) & patch.view.box
        photograph = Stretch.of(patch).to_bytes(patch.read(around))
        image = _preprocessed(photograph, self._preprocessing)
        padded = np.pad(image, [*((0, -side % _MULTIPLE_PX) for side in around.shape), (0, 0)], "symmetric")
        with torch.inference_mode():
            logits = self._model(torch.from_numpy(padded).permute(2, 0, 1)[None].to(self._device)).logits
            # Enlarging every one of 150 classes would take gigabytes.
            present = logits.argmax(1).unique()
            enlarged = functional.interpolate(logits[:, present], padded.shape[:2], mode="bilinear")
            labels = present[enlarged[0].argmax(0)].cpu().numpy()
        return mapped(labels[patch.box.within(around)], self._mapping)


def _preprocessed(photograph: np.ndarray, settings: dict) -> np.ndarray:
    """The library's own processor needs Pillow or torchvision, and would resize the patch."""
    image = photograph * (settings["rescale_factor"] if settings["do_rescale"] else 1.0)
    if settings["do_normalize"]:
        image = (image - settings["image_mean"]) / settings["image_std"]
    return image.astype(np.float32)


def _load(source: str) -> tuple[Any, dict]:
    """The model, and how its images were prepared."""
    remedy = "Give --cover-model 'default', or a SegFormer's hub name or folder with safetensors weights."
    with loading(source, remedy) as transformers:
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        if config.model_type != "segformer" or config.num_channels != 3:
            raise InputError(f"{source} is not a SegFormer for red, green and blue. {remedy}")
        model, stated = frozen_model(transformers.SegformerForSemanticSegmentation, source), {}
        with suppress(OSError):  # Many are published without that file.
            stated = transformers.ImageProcessingMixin.get_image_processor_dict(source)[0]
        return model, _PREPROCESSING | {name: value for name, value in stated.items() if value is not None}
