"""`difference`: the height change between two dates."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ifma.errors import InputError
from ifma.evaluation.point_registration import NO_SHIFT
from ifma.evaluation.reference_sources import ReferenceSource
from ifma.evaluation.scales import CHANGE_COLOURS, VERDICT_COLOURS
from ifma.evaluation.styles import ramp_style
from ifma.evaluation.tables import write_csv
from ifma.finishing.change import Change, ChangeTile
from ifma.finishing.change_zones import ChangeZones, Gathered
from ifma.finishing.correction import Correction
from ifma.finishing.delivery import BLOCK_PX, HeightSample, blocks_of
from ifma.finishing.dsm import open_dsm
from ifma.geometry.box import Box
from ifma.io.dsm_layers import LayerFiles
from ifma.io.outputs import raster_and_companions, staged
from ifma.io.rasters import bounded_cache
from ifma.io.reports import companion, left_over
from ifma.io.vectors import Polygons, read_polygons, write_polygons
from ifma.jobs.paths import Paths
from ifma.jobs.placing import FitSettings, fit_to_surface, share_crs
from ifma.jobs.run import PathLike, Run
from ifma.options import COMMANDS
from ifma.options.finishing import CONFIDENCE, MAX_SHIFT, THRESHOLD
from ifma.progress import Listener

_LAYERS = {
    "output": ("Height change: later less earlier", "m"),
    "threshold": ("The least change that can be detected", "m"),
    "detected": ("Height change where it is detected, and 0 elsewhere", "m"),
}
_ZONE_FILES = {"zones": "zones.gpkg", "zones_csv": "zones.csv"}


def difference(
    before: PathLike,
    after: PathLike,
    *,
    output: PathLike,
    zones: PathLike | None = None,
    zone_field: str | None = None,
    threshold: float = THRESHOLD.default,
    confidence: float = CONFIDENCE.default,
    no_align: bool = False,
    stable: PathLike | None = None,
    mask: Paths = None,
    tilt: bool = False,
    no_tilt: bool = False,
    max_shift: float = MAX_SHIFT.default,
    geoid: PathLike | None = None,
    threads: int | None = None,
    overwrite: bool = False,
    on_event: Listener | None = None,
) -> dict:
    """Write the change with its threshold, the detected part, any polygons' figures and a report.

    Raises InputError.
    """
    options = dict(locals())
    COMMANDS["difference"].check(**options)
    if (zone_field and not zones) or (tilt and no_align):
        raise InputError("--zone-field needs --zones, and --tilt cannot go with --no-align. Leave one out.")
    run = Run("difference", on_event, threads)
    outputs = raster_and_companions(output, "threshold", "detected")
    styles = {f"{name}_style": outputs[name].with_suffix(".qml") for name in ("output", "detected")}
    zone_files = {key: companion(outputs["output"], name) for key, name in _ZONE_FILES.items()}
    outputs |= zone_files if zones else {}
    with bounded_cache(128), ExitStack() as files:
        earlier, later = open_dsm(before, files), open_dsm(after, files)
        earlier.heights.placement = share_crs(
            later, earlier.heights.image, ReferenceSource(before), run
        ).placement
        settings = FitSettings.from_options(options, later, files)
        polygons = read_polygons(zones, zone_field, apart=True) if zones else None
        inputs = [
            *earlier.files,
            *later.files,
            *settings.stable.files,
            *([polygons.path] if polygons else []),
        ]
        with staged(outputs | styles, inputs, overwrite, left_over(outputs)) as paths:
            correction, figures = Correction(later.heights.placement, NO_SHIFT), {}
            summary = ["Not aligned, as asked."]
            if not no_align:
                fit, _, notes = fit_to_surface(later, earlier.measured, settings, run)
                correction, figures = fit.correction, fit.figures
                summary = [*fit.sentences(later.heights.path.name, "sampled cells"), *notes]
                for doubt in fit.doubts:
                    run.warn(doubt)
            run.report(0.2, "Measuring the noise")
            change = Change(earlier, later, correction, settings.stable, geoid, confidence, threshold)
            in_zones = ChangeZones(polygons, change, 0 if no_align else fit.up_error_m) if polygons else None
            figures |= _write_maps(change, in_zones, paths, later.heights.path, run)
            figures["confidence"] = confidence
            if polygons and in_zones:
                figures["zones"] = _write_zones(polygons, in_zones.fields(), paths)
            summary = [*_sentences(figures, change.has_uncertainty), *summary]
            return run.result(outputs, figures, summary, paths["report"])


def _sentences(figures: dict, has_uncertainty: bool) -> list[str]:
    verdicts = ", ".join(f"{count:,} {name}" for name, count in figures.get("zones", {}).items())
    sentences = [
        "Detected: {loss_m3:,.0f} m³ lost over {lowered_m2:,.0f} m², "
        "and {gain_m3:,.0f} m³ gained over {raised_m2:,.0f} m².".format(**figures),
        verdicts and f"Polygons: {verdicts}.",
        "{completeness:.1f}% of the cells were measured at both dates. "
        "The usual threshold is {threshold_m:.2f} m.".format(**figures),
        ""
        if has_uncertainty
        else "Neither DSM has an uncertainty layer, so the threshold follows roughness.",
    ]
    return list(filter(None, sentences))


def _write_maps(
    change: Change, zones: ChangeZones | None, paths: dict[str, Path], name: Path, run: Run
) -> dict:
    grid, totals = change.grid, np.zeros(4)
    thresholds, sizes = HeightSample(grid, name), HeightSample(grid, name)

    def measure(box: Box) -> tuple[ChangeTile, Gathered | None]:
        tile = change.tile(box)
        return tile, zones.gather(tile) if zones else None

    with LayerFiles(paths, _LAYERS, grid) as files:
        for tile, gathered in run.map(measure, blocks_of(grid.box, BLOCK_PX), (0.25, 0.7), "Comparing"):
            files.write(
                tile.box,
                {"output": tile.change_m, "threshold": tile.threshold_m, "detected": tile.detected_m},
            )
            lost, gained = -tile.detected_m[tile.detected_m < 0], tile.detected_m[tile.detected_m > 0]
            totals += lost.sum(dtype=float), gained.sum(dtype=float), len(lost), len(gained)
            thresholds.add(tile.threshold_m)
            sizes.add(np.append(lost, gained))
            if zones and gathered:
                zones.add(gathered, tile.box.top)
        files.finish(run, (0.7, 1))
    (threshold_m,) = thresholds.percentiles(50)
    limit_m = float(f"{max(4 * threshold_m, sizes.percentiles(90)[0] if sizes.count else 0):.2g}")
    # Loss is red. Whatever the usual threshold would not detect stays pale.
    stops = [-limit_m, -limit_m / 2, -threshold_m, 0, threshold_m, limit_m / 2, limit_m]
    ramp = list(zip(stops, CHANGE_COLOURS, strict=True))
    paths["output_style"].write_text(ramp_style(ramp, "m"), encoding="utf-8")
    paths["detected_style"].write_text(ramp_style(ramp, "m", clear_at=0), encoding="utf-8")
    names = "loss_m3", "gain_m3", "lowered_m2", "raised_m2"
    figures = dict(zip(names, (totals * grid.cell_m**2).round(2).tolist(), strict=True))
    return figures | {
        "net_m3": round(figures["gain_m3"] - figures["loss_m3"], 2),
        "completeness": round(100 * thresholds.count / grid.box.area, 2),
        "threshold_m": threshold_m,
        "noise_m": round(change.noise_m, 3),
        "resolution_m": grid.cell_m,
    }


def _write_zones(
    polygons: Polygons, figures: dict[str, np.ndarray], paths: dict[str, Path]
) -> dict[str, int]:
    """With the layer's own fields. Gives how many got each verdict."""
    fields = {"zone": np.array(polygons.names, object)}
    figures = {
        name: values.round(3) if values.dtype.kind == "f" else values for name, values in figures.items()
    }
    # A GeoPackage ignores case, and keeps the last two names for itself.
    taken = {*fields, *figures, "fid", "geom"}
    for name, values in polygons.fields.items():
        while name.lower() in taken:
            name = f"source_{name}"
        taken.add(name.lower())
        fields[name] = values
    fields |= figures
    write_polygons(paths["zones"], polygons, "zones", fields)
    rows = zip(*(values.tolist() for values in fields.values()), strict=True)
    write_csv(paths["zones_csv"], list(fields), rows)
    return {verdict: int((figures["verdict"] == verdict).sum()) for verdict in VERDICT_COLOURS}
