"""SeasonStereo's steps."""

from .masks import MasksAlgorithm
from .seasons import SeasonsAlgorithm

ALGORITHMS = (MasksAlgorithm, SeasonsAlgorithm)
