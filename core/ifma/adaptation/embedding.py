"""How alike DINO finds two images."""

from __future__ import annotations

import cv2
import numpy as np
import torch

from ifma.errors import InputError
from ifma.models.hub import frozen_model, loading

# Whole tokens for DINOv2 and DINOv3 alike.
_SIDE_PX = 224


class Dino:
    def __init__(self, source: str, device: torch.device) -> None:
        remedy = "Give --embedding a DINOv2 or DINOv3 hub name or folder, or 'none' to rank without one."
        with loading(source, remedy) as transformers:
            if (
                "dino"
                not in transformers.AutoConfig.from_pretrained(source, trust_remote_code=False).model_type
            ):
                raise InputError(f"{source} is not a DINO model. {remedy}")
            self._model = frozen_model(transformers.AutoModel, source).to(device)
            # The satellite weights have a normalisation of their own.
            settings = transformers.ImageProcessingMixin.get_image_processor_dict(source)[0]
            self._mean, self._deviation = (np.float32(settings[f"image_{name}"]) for name in ("mean", "std"))
        self._device = device

    @torch.inference_mode()
    def cosine(self, first: np.ndarray, second: np.ndarray) -> float:
        """Of `H x W x 3` images in [0, 1]."""
        pixels = [
            cv2.resize(image, (_SIDE_PX,) * 2, interpolation=cv2.INTER_AREA) for image in (first, second)
        ]
        batch = torch.from_numpy((np.stack(pixels) - self._mean) / self._deviation).movedim(-1, 1)
        pooled = self._model(pixel_values=batch.to(self._device)).pooler_output
        return float(torch.cosine_similarity(pooled[0], pooled[1], 0))
