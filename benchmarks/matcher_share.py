"""How busy `dsm` keeps the cores on a large pair, and how much of their time the matcher has."""

from __future__ import annotations

import argparse
import os
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

import ifma
from ifma.matching.matcher import Match
from ifma.matching.network_matcher import NetworkMatcher


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, nargs=2, help="such as scaling.py leaves in runs/scaling/")
    images, spans_s, match = parser.parse_args().images, [], NetworkMatcher.__call__

    def timed(matcher: NetworkMatcher, left: np.ndarray, strip: np.ndarray) -> Match:
        started = time.thread_time()
        matched = match(matcher, left, strip)
        spans_s.append(time.thread_time() - started)
        return matched

    with tempfile.TemporaryDirectory() as scratch, patch.object(NetworkMatcher, "__call__", timed):
        started = time.process_time()
        wall_s = ifma.dsm(*images, output=Path(scratch, "dsm.tif"))["seconds"]
        busy_s = time.process_time() - started
    print(
        f"{wall_s:.0f} s. The cores were {100 * busy_s / wall_s / len(os.sched_getaffinity(0)):.0f}% busy, "
        f"and the matcher had {100 * sum(spans_s) / busy_s:.0f}% of that."
    )


if __name__ == "__main__":
    main()
