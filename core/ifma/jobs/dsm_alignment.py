"""`dsm --align-to`: checking the reference before the work, and placing the DSM before it appears."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ifma.errors import InputError
from ifma.evaluation.reference_sources import ReferenceSource
from ifma.finishing.dsm import Dsm, placed_heights
from ifma.finishing.stable_ground import StableGround
from ifma.geometry.rpc import Rpc
from ifma.io.check_points import CheckPoints
from ifma.io.dsm_layers import SIDE_LAYERS
from ifma.io.images import Image
from ifma.jobs.dsm_files import DsmLayout
from ifma.jobs.placing import FitSettings, Placing
from ifma.jobs.reference_runs import checked_reference
from ifma.jobs.run import PathLike, Run
from ifma.pipeline.pair import StereoPair
from ifma.progress import Progress


class _Held(Progress):
    """Tells the stage without taking the bar back."""

    def __init__(self, run: Run) -> None:
        super().__init__(None, run.threads)
        self._run = run

    def report(self, fraction: float, message: str) -> None:
        self._run.report(1, f"Aligning: {message.lower()}")

    def warn(self, message: str) -> None:
        self._run.warn(message)


class AlignTarget:
    def __init__(
        self, reference: PathLike, pairs: Sequence[StereoPair], layout: DsmLayout, files: ExitStack, run: Run
    ) -> None:
        self.source, self._keeps_cells = ReferenceSource(reference), layout.shares_cells
        self._reference = checked_reference(self.source, pairs, layout, files, run)
        self.files = [self.source.path] if isinstance(self._reference, CheckPoints) else self._reference.files

    @staticmethod
    def unaligned(paths: dict[str, Path]) -> dict[str, Path]:
        """Scratch files for the rasters of `paths`."""
        return {
            name: paths[name].with_name(f"unaligned_{name}.tif")
            for name in ("output", *SIDE_LAYERS)
            if name in paths
        }

    def place(
        self, paths: dict[str, Path], outputs: dict[str, Path], report: dict, cameras: list[Rpc], run: Run
    ) -> tuple[dict, list[str]]:
        """From the `unaligned` files to `paths`. Gives figures and their summary."""
        with ExitStack() as files:
            layers = {name: files.enter_context(Image(path)) for name, path in self.unaligned(paths).items()}
            layers["output"].path = outputs["output"]  # For messages.
            dsm = Dsm(placed_heights(layers.pop("output")), layers, report)
            settings = FitSettings(StableGround(None, (), dsm.heights.placement, files))
            try:
                placing = Placing(dsm, self.source, self._reference, settings, _Held(run))
                return placing.write(paths, outputs, cameras, self._keeps_cells, (1, 1))
            except InputError as error:
                raise InputError(
                    f"{error} The finished tiles are kept: repeat the command without --align-to, and give "
                    "the options to 'align'."
                ) from error
