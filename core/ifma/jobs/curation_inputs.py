"""What `curate` and `adapt` share: opening the images and the teacher, and scoring the pairs."""

from __future__ import annotations

import os
from collections import defaultdict
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from ifma.adaptation.budget import Budget
from ifma.adaptation.candidates import Proposal
from ifma.adaptation.curation import Scored, ranked, score
from ifma.adaptation.embedding import Dino
from ifma.adaptation.patches import SEASONS
from ifma.adaptation.rectified_sites import propose_from_rectified
from ifma.adaptation.teachers import Teacher
from ifma.adaptation.view_sites import propose_from_views
from ifma.datasets.unlabelled import UnlabelledPair, find_disparities, find_pairs, is_raster
from ifma.errors import InputError
from ifma.io.areas import read_area
from ifma.io.images import Image
from ifma.jobs.dsm_inputs import open_views
from ifma.matching.matcher import Matcher, load_matcher
from ifma.matching.onnx_matcher import OnnxMatcher
from ifma.models.devices import choose_device
from ifma.models.files import model_path
from ifma.options.adapting import FOLDER, NO_EMBEDDING, TEACHER
from ifma.progress import Progress

_MOST_CANDIDATES = 4000
_FEWEST_SCORED = 3
# `masks` and `seasons` give their outputs the image's RPC.
_OUR_LAYERS = tuple(f"_{name}" for name in ("cover", "shadow_edges", *SEASONS))


class CurationInputs:
    """Either `views` with RPCs or rectified `pairs`. `files` are all that the labels depend on."""

    def __init__(self, options: dict, output: Path, files: ExitStack, progress: Progress) -> None:
        self._options, self._progress, self._output = options, progress, output
        images, self.pairs = [*options["images"], *filter(None, [options["folder"]])], list[UnlabelledPair]()
        if len(images) == 1 and (options["folder"] or Path(images[0]).is_dir()):
            images = self._search(Path(images[0]).absolute())
        elif len(images) < 2 or options["folder"]:
            raise InputError("Give two or more images with RPCs, or else one folder of images.")
        self.views = open_views(images, options, files)[0] if images else []
        self.area = read_area(options["aoi"]) if options["aoi"] else None
        self._teacher = os.fspath(options["teacher"])
        self._disparities = self._find_disparities() if Path(self._teacher).is_dir() else {}
        self.files = [model_path(os.fspath(options["model"])), *self._disparities.values()]
        self.files += [path for view in self.views for path in view.files]
        self.files += (rectified := [path for pair in self.pairs for path in (pair.left, pair.right)])
        self.images = rectified or [view.path for view in self.views]
        if not self._disparities and self._teacher not in TEACHER.suggestions:
            if not Path(self._teacher).is_file():
                raise InputError(f"The teacher {self._teacher} does not exist. {TEACHER.help}")
            self.files.append(Path(self._teacher))

    @cached_property
    def student(self) -> Matcher:
        return self._matcher(os.fspath(self._options["model"]))

    @cached_property
    def teacher(self) -> Teacher:
        name = self._teacher
        if self._disparities or name == TEACHER.default:
            return Teacher(name, self.student, not self._disparities, self._disparities)
        if name.lower().endswith(".onnx"):
            return Teacher(name, OnnxMatcher(Path(name), self.student.device), False)
        return Teacher(name, self._matcher(name), False)

    def curate(self, budget: Budget, share: float) -> list[Scored]:
        """As many pairs as this share of the budget allows, and then more while none is good."""
        budget.report(0, "Loading the models")
        teacher, embedding = self.teacher, os.fspath(self._options["embedding"])
        dino = None if embedding == NO_EMBEDDING else Dino(embedding, choose_device(self._options["device"]))
        proposals, pairs = self._proposals(), list[Scored]()
        if len(proposals) > _MOST_CANDIDATES:
            self._progress.warn(
                f"Of {len(proposals):,} possible pairs, at most {_MOST_CANDIDATES:,} are scored."
            )
        while waiting := proposals[len(pairs) : _MOST_CANDIDATES]:
            pairs += budget.map(
                lambda proposal: score(proposal, teacher, dino),
                waiting,
                share,
                _FEWEST_SCORED,
                "Scoring the pairs",
            )
            if not budget.allows(0.5) or not all(pair.rejection for pair in ranked(pairs)):
                break
        return ranked(pairs)

    def sites_at_once(self, sites: dict[int, list[Scored]]) -> int:
        """Sites run side by side when each has one pair; else one site's pairs do."""
        return self._progress.threads if all(len(pairs) == 1 for pairs in sites.values()) else 1

    def _proposals(self) -> list[Proposal]:
        if self.views:
            return propose_from_views(self.views, self.area, self._progress)
        return propose_from_rectified(self.pairs, self._options["band"], self.student, self._progress)

    def _search(self, folder: Path) -> list[Path]:
        """The folder's images with RPCs; or none, and then it has rectified pairs."""
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. {FOLDER.help}")
        pairs, notes = find_pairs(folder, self._output)
        if not pairs or _has_camera(pairs[0].left):
            rasters = [
                path
                for path in sorted(folder.iterdir())
                if is_raster(path)
                and not path.name.startswith(".")
                and not path.stem.lower().endswith(_OUR_LAYERS)
            ]
            if len(images := list(filter(_has_camera, rasters))) < 2:
                raise InputError(
                    f"{folder} holds neither two images with RPCs, nor rectified pairs with 'left' and "
                    "'right' in "
                    "their names or their folders' names. Give the images one by one."
                )
            return images
        if self._options["aoi"] or self._options["rpc"]:
            raise InputError(
                f"--aoi and --rpc are for images with RPCs, not the pairs in {folder}. Leave them out."
            )
        for note in notes:
            self._progress.warn(note)
        self.pairs = pairs
        return []

    def _find_disparities(self) -> dict[str, Path]:
        if self.views:
            raise InputError(
                f"The disparity files in {self._teacher} need the pairs that they were made on. Run "
                "'rectify' on the images, and give the folder of its results in their place."
            )
        return find_disparities(
            Path(self._teacher).absolute(), [pair.name for pair in self.pairs], self._output
        )

    def _matcher(self, model: str) -> Matcher:
        foundation = self._options["foundation"]
        return load_matcher(model, self._options["device"], foundation and os.fspath(foundation), quick=True)


def curation_files(folder: Path) -> dict[str, Path]:
    return {"table": folder / "pairs.csv", "contact_sheet": folder / "contact_sheet.jpg"}


def _has_camera(path: Path) -> bool:
    with Image(path) as image:
        return image.has_camera


def by_site(pairs: list[Scored]) -> dict[int, list[Scored]]:
    """The sites that have a pair to teach from."""
    sites = defaultdict(list)
    for pair in pairs:
        if pair.candidate:
            sites[pair.candidate.site].append(pair)
    return {site: own for site, own in sites.items() if not all(pair.rejection for pair in own)}
