"""Variants from Google's hosted image editor. Its answers are cached, since each one costs money."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ifma.adaptation.patches import PATCH_PX, SEASONS, Patch
from ifma.adaptation.variants.drafts import Draft, SeasonSource
from ifma.adaptation.variants.photographs import Stretch
from ifma.errors import IfmaError, InputError
from ifma.extras import require_extra
from ifma.files import replace_whole

CACHE_VERSION = 1
# In the SDK's order of preference.
KEY_VARIABLES = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
# The SDK doubles its wait each time, up to a minute, which outlasts a quota by the minute.
RETRYING = {"attempts": 8, "initial_delay": 2.0}
_TIMEOUT_MS = 300_000
_RULES = (
    "This is a satellite photograph. Show the very same ground {look} The result will be laid over the "
    "original and measured, so every roof edge, wall, road, field boundary and shoreline must stay on its "
    "pixel. Keep the camera, framing and scale. Add, remove and reshape nothing that is built, and keep each "
    "tree where it stands. Only plants, snow, light and shadows may change. Leave black margins black, keep "
    "a grey photograph grey, and write no text. Answer with the image alone."
)
_LOOKS = {
    "spring": "on a spring morning: thin, pale new leaves, fresh grass, damp soil and middling shadows.",
    "summer": "at noon in high summer: dense dark crowns, dry lawns, hard light and short shadows.",
    "autumn": "on an autumn afternoon: yellow and rust crowns, fallen leaves, stubble and longer shadows.",
    "winter": "in midwinter: bare branches, thin snow on fields and roofs, clear roads and long shadows.",
}


class GeminiSeasons(SeasonSource):
    def __init__(self, model: str, cache: Path, seed: int, most_uploads: int) -> None:
        self.name, self._cache, self._seed, self._most_uploads = model, cache, seed, most_uploads
        self._sent, self._client, self._lock = 0, None, threading.Lock()

    def uploads(self, patches: Sequence[Patch]) -> int:
        squares = (_square(patch, pixels) for patch in patches if np.isfinite(pixels := patch.read()).any())
        entries = {self._entry(square, season) for square in squares for season in SEASONS}
        return sum(not any(file.exists() for file in entry) for entry in entries)

    def check_ready(self, images: Sequence[Path]) -> None:
        if not self._cache.exists():
            self.connect()

    def announce(self, patches: Sequence[Patch]) -> str | None:
        count = self.uploads(patches)
        self._allow(count)
        if not count:
            return None
        self.connect()
        return f"{count} images will be uploaded to Google's {self.name}, which charges for each."

    def connect(self) -> Any:
        """Sends nothing. Raises InputError without the SDK or a key."""
        require_extra("gemini", "--editor gemini")
        from google import genai

        with self._lock:
            if self._client is None:
                options: Any = {"timeout": _TIMEOUT_MS, "retry_options": RETRYING}
                try:
                    self._client = genai.Client(http_options=options)  # type: ignore[assignment]
                except ValueError as error:
                    raise InputError(
                        "--editor gemini has no key. Put yours in the environment variable GEMINI_API_KEY."
                    ) from error
            return self._client

    def drafts(self, patch: Patch, pixels: np.ndarray, cover: np.ndarray) -> Iterator[Draft]:
        square = _square(patch, pixels)
        for season in SEASONS:
            image, refusal = self._entry(square, season)
            if not (image.exists() or refusal.exists()):
                answer = self._ask(square, season)
                self._cache.mkdir(parents=True, exist_ok=True)
                with self._lock:
                    replace_whole(
                        *((image, answer) if isinstance(answer, bytes) else (refusal, answer.encode()))
                    )
            if image.exists():
                yield _draft(season, image.read_bytes(), len(square), patch)
            else:
                reason = refusal.read_text("utf-8")
                remedy = f"To ask again, delete the .refusal files in {self._cache.name}."
                yield Draft(season, None, f"The editor gave no image ({reason}). {remedy}")

    def _entry(self, square: np.ndarray, season: str) -> tuple[Path, Path]:
        """Where the image would be, and where the reason for a refusal."""
        request = repr((CACHE_VERSION, self.name, self._seed, _RULES, _LOOKS[season])).encode()
        name = hashlib.sha256(request + square.tobytes()).hexdigest()[:32]
        return self._cache / f"{name}.image", self._cache / f"{name}.refusal"

    def _allow(self, count: int) -> None:
        if self._sent + count > self._most_uploads:
            raise InputError(
                f"This run would upload {self._sent + count} images to {self.name}, each at a cost. Give "
                f"fewer or smaller images, or raise --most-uploads from {self._most_uploads}."
            )

    def _ask(self, square: np.ndarray, season: str) -> bytes | str:
        """An image file, or why there is none."""
        client = self.connect()
        from google.genai import errors, types

        with self._lock:
            self._allow(1)
            self._sent += 1
        png = cv2.imencode(".png", square[..., ::-1])[1].tobytes()
        try:
            response = client.models.generate_content(
                model=self.name,
                contents=[
                    types.Part.from_bytes(data=png, mime_type="image/png"),
                    _RULES.format(look=_LOOKS[season]),
                ],
                config=types.GenerateContentConfig(
                    response_modalities=["TEXT", "IMAGE"],
                    image_config=types.ImageConfig(aspect_ratio="1:1"),
                    seed=self._seed,
                    automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
                ),
            )
        except Exception as error:  # The SDK passes on the errors of whichever HTTP library it found.
            code = error.code if isinstance(error, errors.APIError) else None
            cause = _without_key(str(error))[:300]
            # Unchained, since a traceback could show the key.
            if code in (400, 401, 403, 404):
                raise InputError(
                    f"{self.name} turned the request down ({cause}). Check GEMINI_API_KEY and --editor-model."
                ) from None
            raise IfmaError(
                f"{self.name} did not answer ({cause}). Run again later: the images so far are cached."
            ) from None
        if response.prompt_feedback and response.prompt_feedback.block_reason:
            return response.prompt_feedback.block_reason.value
        # A thinking model shows its sketches first.
        images = [
            part.inline_data.data for part in response.parts or () if part.inline_data and not part.thought
        ]
        reason = response.candidates[0].finish_reason if response.candidates else None
        return images[-1] if images and images[-1] else reason.value if reason else "no reason given"


def _without_key(text: str) -> str:
    for key in filter(None, (os.environ.get(name, "").strip() for name in KEY_VARIABLES)):
        text = text.replace(key, "…")
    return text


def _square(patch: Patch, pixels: np.ndarray) -> np.ndarray:
    """Mirrored out to the editor's own size, so that it need not rescale."""
    side = max(PATCH_PX, *patch.box.shape)
    margins = [(0, side - own) for own in patch.box.shape]
    return np.pad(Stretch.of(patch).to_bytes(pixels), [*margins, (0, 0)], "symmetric")


def _draft(season: str, file: bytes, side: int, patch: Patch) -> Draft:
    answer = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR)
    if answer is None:
        return Draft(season, None, "The editor's answer is not an image.")
    if answer.shape[0] != answer.shape[1]:
        return Draft(season, None, f"The editor made a square into {answer.shape[1]} x {answer.shape[0]} px.")
    resampling = cv2.INTER_AREA if len(answer) > side else cv2.INTER_CUBIC
    photograph = cv2.resize(answer, (side, side), interpolation=resampling)
    return Draft(
        season, Stretch.of(patch).from_bytes(photograph[: patch.box.height, : patch.box.width, ::-1])
    )
