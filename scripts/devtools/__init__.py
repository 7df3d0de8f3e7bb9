"""What scripts/dev.py does. The modules that it imports use the standard library only."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENTS = ROOT / ".dev"
