"""The Processing algorithms. Their ids and parameter names are public: saved models contain them."""

from . import adapting, finishing
from .benchmark import BenchmarkAlgorithm
from .doctor import DoctorAlgorithm
from .dsm import DsmAlgorithm
from .evaluate import EvaluateAlgorithm
from .match import MatchAlgorithm
from .rectify import RectifyAlgorithm
from .render import RenderAlgorithm
from .sample import SampleAlgorithm
from .setup import SetupAlgorithm
from .train import TrainAlgorithm
from .triangulate import TriangulateAlgorithm

ALGORITHMS = (
    DsmAlgorithm,
    EvaluateAlgorithm,
    *finishing.ALGORITHMS,
    RectifyAlgorithm,
    MatchAlgorithm,
    TriangulateAlgorithm,
    TrainAlgorithm,
    BenchmarkAlgorithm,
    *adapting.ALGORITHMS,
    SampleAlgorithm,
    RenderAlgorithm,
    DoctorAlgorithm,
    SetupAlgorithm,
)
