"""The zip as the plugin repository sees it, and the engine as pip installs it."""

import json
import os
import re
import subprocess
import sys
import sysconfig
from configparser import ConfigParser
from pathlib import Path
from zipfile import ZipFile

import pytest

import ifma
from devtools import ROOT
from devtools.package import PLUGIN_REPOSITORY_LIMIT_BYTES, build_wheel
from devtools.venvs import ensure_packaging_tools


@pytest.fixture(scope="module")
def unpacked(plugin_zip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    with ZipFile(plugin_zip) as archive:
        archive.extractall(folder)
    return folder / "ifma_stereo"


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return ifma.render(output=tmp_path_factory.mktemp("scene"), size=192)["outputs"]


def run_tool(name, *arguments, cwd):
    command = [ensure_packaging_tools() / name, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, input="y\n")


def files_in(path):
    with ZipFile(path) as archive:
        return {own.filename: own.CRC for own in archive.infolist() if not own.is_dir()}


def test_the_zip_has_the_form_that_the_plugin_repository_asks_for(plugin_zip, unpacked):
    names = files_in(plugin_zip)
    assert plugin_zip.stat().st_size < PLUGIN_REPOSITORY_LIMIT_BYTES
    assert {name.split("/")[0] for name in names} == {"ifma_stereo"}
    assert {"ifma_stereo/__init__.py", "ifma_stereo/LICENSE"} <= set(names)
    assert not [name for name in names if re.search(r"__pycache__|/\.|\\|\.(pyc|so|dll|exe)$", name)]
    metadata = ConfigParser()
    metadata.read(unpacked / "metadata.txt", encoding="utf-8")
    needed = "name description about author email repository tracker qgisMinimumVersion"
    assert [key for key in needed.split() if not metadata["general"].get(key)] == []
    assert metadata["general"]["version"] == ifma.__version__
    assert (unpacked / metadata["general"]["icon"]).is_file()


def test_pb_tool_zips_the_same_files(require, plugin_zip, tmp_path):
    require("zip")
    # It writes into its working folder, which must not be the checkout.
    for entry in ROOT.iterdir():
        if entry.name != "ifma_stereo.zip":
            (tmp_path / entry.name).symlink_to(entry)
    ending = run_tool("pb_tool", "zip", "--plugin_path", tmp_path / "deployed", cwd=tmp_path)
    assert ending.returncode == 0, ending.stdout + ending.stderr
    theirs, ours = files_in(tmp_path / "ifma_stereo.zip"), files_in(plugin_zip)
    theirs["ifma_stereo/metadata.txt"] = ours["ifma_stereo/metadata.txt"]  # It adds the time of the build.
    assert theirs == ours


def test_bandit_finds_nothing(unpacked):
    report = json.loads(run_tool("bandit", "-q", "-r", ".", "-f", "json", cwd=unpacked).stdout)
    assert report["metrics"]["_totals"]["loc"] > 10_000
    assert [(own["filename"], own["line_number"], own["issue_text"]) for own in report["results"]] == []
    assert report["errors"] == []


def test_detect_secrets_finds_only_a_planted_one(unpacked):
    (unpacked / "planted.cfg").write_text('password = "hunter2-and-more"\n')
    ending = run_tool("detect-secrets", "--cores=1", "scan", "--all-files", "--no-verify", cwd=unpacked)
    found = json.loads(ending.stdout)["results"]
    assert list(found) == ["planted.cfg"], found


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_gives_a_command_that_makes_a_dsm_outside_the_checkout(source, scene, tmp_path):
    if source == "wheel":
        build_wheel(tmp_path)
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    paths = sysconfig.get_paths("venv", {"base": venv, "platbase": venv})
    pip = [sys.executable, "-m", "pip", "--python", venv]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", "--no-compile", package], check=True)
    # The dependencies are borrowed. Their folder's link to the checkout does not come along.
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": ""}, "text": True}
    command = [
        Path(paths["scripts"], "ifma"),
        "dsm",
        scene["view_1"],
        scene["view_2"],
        "-o",
        "dsm.tif",
        "--json",
    ]
    printed = subprocess.check_output([*command, "--reference", scene["truth_dsm"]], **outside)
    result = json.loads(printed.splitlines()[-1])
    assert (result["model"], result["mae"] < 2) == ("default", True)
    where = [Path(paths["scripts"], "python"), "-c", "import ifma; print(ifma.__file__)"]
    assert subprocess.check_output(where, **outside).startswith(str(venv))
