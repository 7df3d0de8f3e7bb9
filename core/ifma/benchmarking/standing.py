"""One matcher's figures, pooled over the pixels of all pairs."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from ifma.benchmarking.dsm_standing import dsm_figures
from ifma.benchmarking.trials import Trial
from ifma.evaluation.metrics import Scoreboard
from ifma.evaluation.regions import ALL, HARD_COLOURS, ORDINARY
from ifma.evaluation.scales import DISPARITY, DSM
from ifma.matching.matcher import FINAL, Matcher

GSD_FACTORS = (2, 4, 8)
_REGIONS = [ALL, *HARD_COLOURS, ORDINARY]
_HEADLINE = ("epe", "d1", "completeness", "pixels")


class Standing:
    def __init__(self, matcher: Matcher, tests_gsd: bool) -> None:
        self._matcher, self._factors = matcher, GSD_FACTORS if tests_gsd else ()
        self._regions, self._heights = Scoreboard(DISPARITY, _REGIONS), Scoreboard(DSM, [ALL])
        # By step or by shrinking factor: each pair's figures.
        self._steps: dict[str, list[dict]] = defaultdict(list)
        self._shrunk: dict[int, list[dict]] = defaultdict(list)
        self._pairs: list[dict] = []
        self._dsms: list[dict] = []

    def add(self, name: str, trial: Trial) -> None:
        matcher = self._matcher
        match, seconds = trial.match(matcher)
        self._regions.add(match.disparity - trial.truth, trial.bands)
        if trial.heights:
            self._heights.add(trial.heights.error(match.disparity), trial.bands)
        figures = _score(match.disparity, trial)
        self._pairs.append({"pair": name, **figures, "milliseconds": 1000 * seconds})
        if trial.dsm:
            place = {"test_set": trial.dsm.source.test_set, "area": trial.dsm.source.area, "pair": name}
            self._dsms.append(place | trial.dsm.score(match.disparity))
        if not trial.has_truth:
            return
        if matcher.has_steps:
            # Again, since enlarging every step would have added to the time.
            matcher.keeps_steps = True
            steps = trial.match(matcher)[0].steps
            matcher.keeps_steps = False
            for step, disparity in (steps | {FINAL: match.disparity}).items():
                self._steps[step].append(_score(disparity, trial))
        for factor in (1, *self._factors) if self._factors else ():
            self._shrunk[factor].append(
                figures if factor == 1 else _score(trial.match(matcher, factor)[0].disparity, trial)
            )

    def figures(self) -> dict:
        regions, (heights,) = self._regions.figures(), self._heights.figures()
        return {
            "model": self._matcher.name,
            "device": self._matcher.device,
            **regions[0],
            "milliseconds": float(np.median([pair["milliseconds"] for pair in self._pairs])),
            "height_mae": heights["mae"],
            "height_rmse": heights["rmse"],
            "regions": [
                {"region": region.name, **{name: own[name] for name in _HEADLINE}}
                for region, own in zip(_REGIONS, regions, strict=True)
            ],
            "iterations": self._iterations(),
            "gsd": [{"factor": factor, **_pooled(scores)} for factor, scores in self._shrunk.items()],
            "pairs": self._pairs,
            **dsm_figures(self._dsms),
        }

    def _iterations(self) -> list[dict]:
        """Each step, with the percentage of pairs for which it is worse than the last plain one."""
        rows, baseline = [], [scores for name, scores in self._steps.items() if name.startswith("plain")][-1:]
        for name, scores in self._steps.items():
            branch, _, number = name.rpartition(" ") if name[-1].isdigit() else (name, "", "")
            row = {"output": branch, "step": int(number) if number else None, **_pooled(scores)}
            for figure in ("epe", "d1"):
                worse = [
                    (own[figure] or 0) > (base[figure] or 0)
                    for own, base in zip(scores, baseline[0], strict=True)
                ]
                row[f"pairs_worse_{figure}"] = 100 * float(np.mean(worse))
            rows.append(row)
        return rows


def _score(disparity: np.ndarray, trial: Trial) -> dict:
    board = Scoreboard(DISPARITY, [ALL])
    board.add(disparity - trial.truth, trial.bands)
    return {name: board.figures()[0][name] for name in _HEADLINE}


def _pooled(scores: list[dict]) -> dict:
    pixels = sum(score["pixels"] for score in scores)
    return {
        name: sum((score[name] or 0) * score["pixels"] for score in scores) / pixels if pixels else None
        for name in ("epe", "d1")
    }
