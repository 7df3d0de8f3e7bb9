"""The steps of `adapt` before it trains. Each keeps its result, and is skipped when that is there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import numpy as np

from ifma.adaptation.budget import Budget
from ifma.adaptation.candidates import Candidate, Window
from ifma.adaptation.cover.sources import CoverSource, load_cover_source
from ifma.adaptation.curation import Scored, none_kept
from ifma.adaptation.labelling import LABELLED, SiteLabeller
from ifma.adaptation.lessons import REAL, Lesson, LessonStore
from ifma.adaptation.patches import Patch
from ifma.adaptation.rectified_sites import heights_in_window
from ifma.adaptation.variants.drafts import SeasonSource
from ifma.adaptation.variants.sources import checked_variants, load_season_source
from ifma.errors import InputError
from ifma.io.heights import DATUM_TAG, ELLIPSOID
from ifma.io.images import Warped
from ifma.io.placed import georeferencing_of
from ifma.io.rasters import write_raster
from ifma.io.views import View
from ifma.jobs.adaptation_folder import AdaptationFolder
from ifma.jobs.curation_inputs import CurationInputs, by_site
from ifma.jobs.patch_inputs import Surface
from ifma.options.appearance import COVER_OPTIONS, SEASON_OPTIONS
from ifma.progress import in_threads

# The shares of a run's time by which the pairs must have been scored, and the variants made.
_CURATED, _VARIED = 0.15, 0.42
_MOST_LESSONS = 1500


def make_lessons(
    options: dict, inputs: CurationInputs, folder: AdaptationFolder, budget: Budget, colour: bool
) -> tuple[list[Lesson], dict]:
    """The lessons, and figures about them."""
    covers = load_cover_source(
        **{own.name: options[own.name] for own in COVER_OPTIONS}, device=options["device"]
    )
    seasons = load_season_source(
        **{own.name: options[own.name] for own in SEASON_OPTIONS},
        cache=folder.path / "editor_cache",
        seed=options["seed"],
    )
    if options["subset"] != "S1":
        seasons.check_ready(inputs.images)
    if (pairs := folder.earlier_curation([*inputs.files, *covers.files, *seasons.files])) is None:
        pairs = inputs.curate(budget, _CURATED)
        if all(pair.rejection for pair in pairs):
            raise none_kept(pairs)
        folder.begin(pairs)
    steps = _Steps(folder.store, budget, colour, folder.mark_time)
    if not (lessons := steps.label(pairs, inputs)):
        raise InputError(
            "The teacher is sure of too few pixels. Add clear views, or give a stronger --teacher."
        )
    steps.classify(lessons, covers)
    outcomes = [] if options["subset"] == "S1" else steps.vary(lessons, seasons)
    rejections = Counter(rejection for rejection, _ in outcomes if rejection)
    return lessons, {
        "pairs": {
            "scored": len(pairs),
            "kept": sum(not pair.rejection for pair in pairs),
            "teaching": sum(lesson.teaches for lesson in lessons),
            "labelled": len(lessons),
        },
        "fused": any(lesson.is_fused for lesson in lessons),
        "variants": {
            "accepted": len(outcomes) - rejections.total(),
            "rejected": rejections.total(),
            "reasons": dict(rejections),
            "notes": sorted({note for _, note in outcomes if note}),
        },
    }


@dataclass(frozen=True)
class _Steps:
    store: LessonStore
    budget: Budget
    colour: bool
    mark_time: Callable[[], None]

    def label(self, pairs: list[Scored], inputs: CurationInputs) -> list[Lesson]:
        sites = by_site(pairs)
        threads = inputs.sites_at_once(sites)

        def label_site(site: int) -> int:
            if self.store.site(site) is None:
                labeller = SiteLabeller(sites[site], inputs.teacher, self.budget)
                labelled = labeller.labels()
                if surface := labeller.surface:
                    placing, tags = georeferencing_of(surface.raster.placement), {DATUM_TAG: ELLIPSOID.name}
                    path = self.store.surface_path(site)
                    write_raster(path, surface.heights_m, "The teacher's heights", "m", tags, **placing)
                self.store.put_site(site, labelled)
            return site

        if (done := self.store.recall("labelled")) is None:
            done, count = [], 0
            for site in in_threads(label_site, self.budget.until(LABELLED, sites), threads, ahead=1):
                done, count = [*done, site], count + len(self.store.site(site) or ())
                self.mark_time()
                if count >= _MOST_LESSONS:
                    break
            self.store.note("labelled", done)
        return [lesson for site in done for lesson in self.store.site(site) or ()]

    def classify(self, lessons: list[Lesson], source: CoverSource) -> None:
        def classify_one(place: tuple[Window, Candidate]) -> None:
            with self._patch(*place) as patch:
                pixels = Warped(patch.view, np.eye(3), self.colour).read(patch.box)
                self.store.put_look(place[0], REAL, pixels)
                self.store.put_cover(place[0], source.cover(patch))

        waiting = [place for place in _windows_of(lessons) if not self.store.has_cover(place[0])]
        list(
            self.budget.map(
                classify_one, waiting, LABELLED, len(waiting), "Finding water, trees and buildings"
            )
        )
        self.mark_time()

    def vary(self, lessons: list[Lesson], source: SeasonSource) -> list[list[str | None]]:
        """Gives each variant's rejection and note."""

        def vary_one(place: tuple[Window, Candidate]) -> None:
            with self._patch(*place) as patch:
                variants = checked_variants(source, patch, np.array(self.store.cover(place[0])))
            for variant in variants:
                if variant.pixels is not None:
                    pixels = np.where(variant.trusted[..., None], variant.pixels, np.float32(np.nan))
                    self.store.put_look(place[0], variant.season, pixels if self.colour else pixels.mean(2))
            outcomes = {variant.season: (variant.rejection, variant.note) for variant in variants}
            self.store.note(f"{place[0].name}_seasons", outcomes)

        places = _windows_of(lessons)
        if self.store.recall("varied") is None:
            waiting = [place for place in places if self.store.recall(f"{place[0].name}_seasons") is None]
            self._announce(source, [window for window, _ in waiting])
            list(self.budget.map(vary_one, waiting, _VARIED, 1, "Making the seasons"))
            self.store.note("varied", True)
            self.mark_time()
        records = (self.store.recall(f"{window.name}_seasons") or {} for window, _ in places)
        return [outcome for record in records for outcome in record.values()]

    def _announce(self, source: SeasonSource, windows: list[Window]) -> None:
        with ExitStack() as files:
            views = {own: files.enter_context(View(own)) for own in {window.source for window in windows}}
            patches = [Patch(views[own.source], own.box, own.pixel_m, own.camera) for own in windows]
            if announcement := source.announce(patches):
                self.budget.progress.warn(announcement)

    @contextmanager
    def _patch(self, window: Window, pair: Candidate) -> Iterator[Patch]:
        with ExitStack() as files:
            patch = Patch(files.enter_context(View(window.source)), window.box, window.pixel_m, window.camera)
            if not window.camera:
                yield replace(patch, heights_m=heights_in_window(window, pair, self.store.labels(pair)))
            elif (path := self.store.surface_path(pair.site)).exists():
                yield replace(patch, heights_m=Surface(path, files, self.budget.progress).seen(patch))
            else:
                yield patch


def _windows_of(lessons: list[Lesson]) -> list[tuple[Window, Candidate]]:
    """Each once, with a pair that it is in."""
    places = {own.name: (own, lesson.candidate) for lesson in lessons for own in lesson.candidate.windows}
    return list(places.values())
