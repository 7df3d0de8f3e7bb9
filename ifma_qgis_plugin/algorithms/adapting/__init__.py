"""SeasonStereo's steps."""

from .adapt import AdaptAlgorithm
from .curate import CurateAlgorithm
from .masks import MasksAlgorithm
from .seasons import SeasonsAlgorithm

ALGORITHMS = (AdaptAlgorithm, CurateAlgorithm, MasksAlgorithm, SeasonsAlgorithm)
