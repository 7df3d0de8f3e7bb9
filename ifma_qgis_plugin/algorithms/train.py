"""ifma:train"""

from __future__ import annotations

from ifma.options import COMMANDS

from .training_base import TrainingAlgorithm


class TrainAlgorithm(TrainingAlgorithm):
    command = COMMANDS["train"]
