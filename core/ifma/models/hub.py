"""Pretrained models that load through transformers, from the hub or a folder. Only safetensors are read."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ifma.errors import InputError
from ifma.extras import require_extra


@contextmanager
def loading(source: str, remedy: str) -> Iterator[Any]:
    """Gives the transformers module, and turns what goes wrong into an InputError."""
    require_extra("foundation", f"The model {source}")
    import transformers

    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except InputError:
        raise
    except Exception as error:  # The hub, its client and safetensors share no base class of errors.
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"The model {source} cannot be loaded ({cause}). {remedy}") from error


def frozen_model(kind: Any, source: str) -> Any:
    """`kind` is a model class of transformers."""
    model, report = kind.from_pretrained(
        source, use_safetensors=True, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
    )
    if report["missing_keys"]:
        raise InputError(f"{source} lacks {len(report['missing_keys'])} of its weights. Get a whole copy.")
    return model.requires_grad_(False).eval()
