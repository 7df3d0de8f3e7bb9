"""Renders a scene, makes and scores its DSM through the plugin, and saves a project and a picture.

Runs in QGIS's Python, with the output folder as its argument.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import processing
from qgis.core import (
    QgsMapLayer,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsReferencedRectangle,
)
from qgis.PyQt.QtCore import QRect, QSize, Qt
from qgis.PyQt.QtGui import QColor, QImage, QPainter

from devtools.headless import headless_qgis

PANEL_PX = 720
CAPTION_PX = 44


class PrintedFeedback(QgsProcessingFeedback):
    def pushInfo(self, info: str) -> None:
        if not info.startswith("Results:"):
            print(f"    {info}", flush=True)

    def pushWarning(self, warning: str) -> None:
        self.pushInfo(f"Warning: {warning}")


def run_and_load(algorithm: str, **parameters: Any) -> dict[str, Any]:
    print(f"==> Running {algorithm}", flush=True)
    parameters["OVERWRITE"] = True
    return processing.runAndLoadResults(algorithm, parameters, feedback=PrintedFeedback())


def layers_of(path: str) -> list[QgsMapLayer]:
    layers = QgsProject.instance().layerTreeRoot().layerOrder()
    return [layer for layer in layers if Path(layer.source()) == Path(path)]


def save_picture(panels: dict[str, str], frame: QgsRasterLayer, path: Path) -> None:
    """Draw each file's layers side by side, under its caption, over the extent of `frame`."""
    picture = QImage(PANEL_PX * len(panels), PANEL_PX + CAPTION_PX, QImage.Format.Format_RGB32)
    picture.fill(QColor("white"))
    painter = QPainter(picture)
    font = painter.font()
    font.setPixelSize(CAPTION_PX // 2)
    painter.setFont(font)
    for index, (caption, source) in enumerate(panels.items()):
        settings = QgsMapSettings()
        settings.setLayers(layers_of(source))
        settings.setDestinationCrs(frame.crs())
        settings.setOutputSize(QSize(PANEL_PX, PANEL_PX))
        settings.setExtent(frame.extent().scaled(1.03))
        job = QgsMapRendererSequentialJob(settings)
        job.start()
        job.waitForFinished()
        painter.drawImage(index * PANEL_PX, CAPTION_PX, job.renderedImage())
        painter.drawText(
            QRect(index * PANEL_PX, 0, PANEL_PX, CAPTION_PX), Qt.AlignmentFlag.AlignCenter, caption
        )
    painter.end()
    if not picture.save(str(path)):
        raise SystemExit(f"{path} cannot be written.")


def demonstrate(folder: Path) -> None:
    scene = run_and_load("ifma:render", OUTPUT=str(folder / "scene"))
    inputs = {"LEFT": scene["VIEW_1"], "RIGHT": scene["VIEW_2"], "REFERENCE": scene["TRUTH_DSM"]}
    made = run_and_load("ifma:dsm", **inputs, OUTPUT=str(folder / "dsm.tif"))

    project = QgsProject.instance()
    for view in (*layers_of(scene["VIEW_1"]), *layers_of(scene["VIEW_2"])):
        node = project.layerTreeRoot().findLayer(view)
        node.setItemVisibilityChecked(False)
        node.setExpanded(False)
    dsm = layers_of(made["OUTPUT"])[-1]
    project.setCrs(dsm.crs())
    project.viewSettings().setDefaultViewExtent(QgsReferencedRectangle(dsm.extent(), dsm.crs()))
    if not project.write(str(folder / "demo.qgz")):
        raise SystemExit(project.error())
    error_map = str(Path(made["EVALUATION"], "absolute_error.tif"))
    panels = {"Orthoimage": made["ORTHO"], "DSM": made["OUTPUT"], "Absolute error": error_map}
    save_picture(panels, dsm, folder / "demo.png")
    print(f"==> Wrote {folder / 'demo.qgz'} and {folder / 'demo.png'}")


if __name__ == "__main__":
    with headless_qgis():
        demonstrate(Path(sys.argv[1]))
