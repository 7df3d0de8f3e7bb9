import shutil
import time
from pathlib import Path

import pytest
from osgeo import gdal, gdal_array
from qgis.core import QgsProcessingException, QgsRasterLayer


@pytest.fixture
def refusal(processing, pair, tmp_path):
    """Runs ifma:dsm with some parameters changed, checks that nothing is left, and gives the message."""
    folder = tmp_path / "out"
    folder.mkdir()

    def run(feedback=None, may_keep=(), **changes):
        with pytest.raises(QgsProcessingException) as raised:
            processing.run(
                "ifma:dsm", {**pair, "OUTPUT": str(folder / "dsm.tif"), **changes}, feedback=feedback
            )
        assert [path for path in folder.iterdir() if path.name not in may_keep] == []
        assert "Traceback" not in str(raised.value)
        return str(raised.value)

    return run


def test_the_same_image_twice(refusal, pair):
    assert "view_1.tif" in refusal(RIGHT=pair["LEFT"])


def test_an_image_without_rpc(refusal, pair, tmp_path):
    plain = tmp_path / "sans caméra.tif"
    gdal_array.SaveArray(gdal_array.LoadFile(pair["RIGHT"]), str(plain))
    message = refusal(RIGHT=str(plain))
    assert plain.name in message and "RPC" in message


@pytest.mark.parametrize("kept_bytes", [20, 20_000])
def test_a_truncated_image(refusal, pair, tmp_path, kept_bytes):
    cut = tmp_path / "cut.tif"
    cut.write_bytes(Path(pair["RIGHT"]).read_bytes()[:kept_bytes])
    message = refusal(RIGHT=str(cut))
    assert cut.name in message and "not found" not in message


def test_a_layer_that_is_no_file(refusal, project, pair):
    source = (
        f"?crs=EPSG:4326&extent=0,0,1,1&width=8&height=8&formula=a@1&a:uri={pair['LEFT']}&a:provider=gdal"
    )
    layer = project.addMapLayer(QgsRasterLayer(source, "computed", "virtualraster"))
    assert "computed is not a file" in refusal(LEFT=layer)


def test_an_unknown_crs_is_not_replaced_by_the_default(refusal):
    assert "EPSG:999999" in refusal(CRS="EPSG:999999")


def test_an_unwritable_output(refusal, tmp_path):
    (tmp_path / "file").touch()
    assert str(tmp_path / "file") in refusal(OUTPUT=str(tmp_path / "file" / "dsm.tif"))


def test_a_range_with_one_end(processing, pair):
    with pytest.raises(QgsProcessingException, match="only one end"):
        processing.run("ifma:match", {**pair, "RANGE": "-10,None", "OUTPUT": "TEMPORARY_OUTPUT"})


def test_an_output_is_replaced_only_on_request(processing, pair, tmp_path):
    output = tmp_path / "dsm.tif"
    output.write_text("precious")
    parameters = {**pair, "MODEL": "sgm", "OUTPUT": str(output)}
    with pytest.raises(QgsProcessingException, match="Replace existing output"):
        processing.run("ifma:dsm", parameters)
    assert output.read_text() == "precious"
    processing.run("ifma:dsm", {**parameters, "OVERWRITE": True})
    assert gdal.Open(str(output)).RasterCount == 1


def test_an_input_is_never_replaced(refusal, pair, tmp_path):
    left = shutil.copy(pair["LEFT"], tmp_path)
    assert "view_1.tif" in refusal(LEFT=left, OUTPUT=left, OVERWRITE=True)
    assert Path(left).read_bytes() == Path(pair["LEFT"]).read_bytes()


@pytest.mark.parametrize("at_percent", [0, 15])
def test_cancelling_is_prompt_and_leaves_only_tiles(refusal, feedback, at_percent):
    cancelled_at = []

    def cancel(percent):
        if percent >= at_percent and not cancelled_at:
            cancelled_at.append(time.monotonic())
            feedback.cancel()

    feedback.progressChanged.connect(cancel)
    assert "Cancelled" in refusal(feedback, may_keep=["dsm_unfinished"])
    assert time.monotonic() - cancelled_at[0] < 2
