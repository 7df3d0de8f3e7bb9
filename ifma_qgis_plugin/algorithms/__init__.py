"""The Processing algorithms. Their ids and parameter names are public: saved models contain them."""

from .doctor import DoctorAlgorithm
from .dsm import DsmAlgorithm
from .evaluate import EvaluateAlgorithm
from .match import MatchAlgorithm
from .rectify import RectifyAlgorithm
from .render import RenderAlgorithm
from .setup import SetupAlgorithm
from .triangulate import TriangulateAlgorithm

ALGORITHMS = (
    DsmAlgorithm,
    EvaluateAlgorithm,
    RectifyAlgorithm,
    MatchAlgorithm,
    TriangulateAlgorithm,
    RenderAlgorithm,
    DoctorAlgorithm,
    SetupAlgorithm,
)
