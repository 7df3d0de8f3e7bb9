"""Another project's stereo network, exported to ONNX, such as MonSter++ or FoundationStereo."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ifma.errors import InputError
from ifma.extras import require_extra
from ifma.geometry.box import Box
from ifma.matching.matcher import Explanation, Match, Matcher
from ifma.matching.radiometry import from_0_to_1

_SIZE_STEP = 32
_CONTEXT_PX = 16
_FORM = "Export it to take left and right, 1 x 3 x H x W from 0 to 255, and to give disparity last."


class OnnxMatcher(Matcher):
    """Such networks find only positive disparities between images of one size.

    Padding the left image to the strip's width shifts the range so that it starts at 0.
    """

    colour = True

    def __init__(self, path: Path, device: str) -> None:
        require_extra("onnx", f"The teacher {path}")
        import onnxruntime

        self.name, self.device = str(path), device
        provider = "CPUExecutionProvider" if device == "cpu" else "CUDAExecutionProvider"
        if provider not in onnxruntime.get_available_providers():
            raise InputError(
                f"{path} cannot run on {device} with this onnxruntime. Install onnxruntime-gpu, or give "
                "--device cpu."
            )
        on_card = {"device_id": device.partition(":")[2] or 0} if device != "cpu" else {}
        try:
            self._session = onnxruntime.InferenceSession(str(path), providers=[(provider, on_card)])
        except Exception as error:  # onnxruntime's errors share no base class.
            raise InputError(f"{path} is not a whole ONNX model ({str(error)[:150]}). {_FORM}") from error
        if provider not in self._session.get_providers():  # It falls back on the CPU by itself.
            raise InputError(
                f"onnxruntime could not start {path} on {device}. Install the CUDA and cuDNN that it needs, "
                "or give --device cpu."
            )
        self._inputs = sorted(self._session.get_inputs(), key=lambda own: "right" in own.name.lower())
        if [len(own.shape) for own in self._inputs] != [4, 4]:
            raise InputError(f"{path} does not take two images. {_FORM}")
        self._fixed = [side if isinstance(side, int) else None for side in self._inputs[0].shape[2:]]

    def __call__(self, left: np.ndarray, strip: np.ndarray) -> Match:
        count, whole = strip.shape[1] - left.shape[1], Box(0, 0, left.shape[1], left.shape[0])
        height, width = (
            fixed or side + 2 * _CONTEXT_PX + -side % _SIZE_STEP
            for fixed, side in zip(self._fixed, strip.shape[:2], strict=True)
        )
        own_height, own_width = height - 2 * _CONTEXT_PX, width - count - 2 * _CONTEXT_PX
        if min(own_height, own_width) < _SIZE_STEP:
            raise InputError(
                f"{self.name} takes images of {width} x {height} px, too small for a range of {count} px. "
                "Export it larger, or with a free size."
            )
        images = [
            np.pad(
                255 * from_0_to_1(np.nan_to_num(image)),
                ((_CONTEXT_PX, height), (_CONTEXT_PX + shift, width), (0, 0)),
                constant_values=127.5,
            ).transpose(2, 0, 1)
            for image, shift in ((left, count), (strip, 0))
        ]
        match = Match.empty(whole.shape)
        for part in whole.split(-(-whole.width // own_width), -(-whole.height // own_height)):
            window = np.s_[None, :, part.top : part.top + height, part.left : part.left + width]
            disparity = self._run([image[window] for image in images])
            match.disparity[part.within(whole)] = disparity[_CONTEXT_PX:, _CONTEXT_PX + count :][
                : part.height, : part.width
            ]
        match.disparity[~((match.disparity >= 0) & (match.disparity < count))] = np.nan
        return Match(match.disparity, np.ones_like(match.disparity), np.isfinite(match.disparity))

    def explain(self, left: np.ndarray, strip: np.ndarray, row: int, column: int) -> Explanation:
        raise InputError(f"{self.name} shows nothing of its work. Choose one of IFMA Stereo's own models.")

    def _run(self, images: list[np.ndarray]) -> np.ndarray:
        feed = {
            own.name: np.ascontiguousarray(image, np.float16 if "16" in own.type else np.float32)
            for own, image in zip(self._inputs, images, strict=True)
        }
        try:
            return self._session.run(None, feed)[-1].reshape(images[0].shape[2:])
        except Exception as error:
            raise InputError(f"{self.name} gives no disparity map ({str(error)[:150]}). {_FORM}") from error
