"""From the zip to a DSM in the desktop of two QGIS versions, as a user who has nothing else.

Both have a clean profile, and share the user's home: the first sets up the engine, the second adds an extra.
"""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import pytest

from devtools import ROOT
from devtools.desktop import run_in_desktop
from devtools.qgis_installation import ensure_qgis, from_conda_forge
from devtools.qgis_profile import install_in_profile, quiet_profile
from ifma.compiled import cache_folder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs Xvfb and Linux's users")

SYSTEM_QGIS = "/usr/bin/qgis"
NOBODY = 65534
NETWORK_SETTINGS = ("PIP_", "SSL_CERT", "_CA_BUNDLE", "_PROXY")
# Where pip's own index gave the small build, PyTorch's site is not needed.
BUILD = "pypi" if version("torch").endswith("+cpu") else "cpu"
both = pytest.mark.parametrize("name", ["system", "main"])


class User:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "Zoé d'Été"
        self.data, self.wheels = self.home / ".local/share/ifma-stereo", self.home / "mes paquets"
        self.process = {"cwd": self.home}
        if os.geteuid() == 0:
            self.process |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        self.variables = {
            **{
                name: own
                for name, own in os.environ.items()
                if any(n in name.upper() for n in NETWORK_SETTINGS)
            },
            "HOME": str(self.home),
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "NUMBA_CACHE_DIR": str(self.home / "compiled"),
            "OMP_WAIT_POLICY": "PASSIVE",
        }

    def run(self, command, variables):
        """After handing over what the test has put into the home."""
        self.take_home()
        return subprocess.run(command, env=variables, capture_output=True, text=True, **self.process)

    def take_home(self):
        if "user" in self.process:
            subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", self.home], check=True)


@pytest.fixture(scope="module")
def user(require, plugin_zip):
    require(SYSTEM_QGIS)
    require("xvfb-run")
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are closed to other users.
        folder = Path(name)
        folder.chmod(0o755)
        user = User(folder)
        # All but one of the loops are compiled already, which saves half a minute.
        shutil.copytree(cache_folder(), user.home / "compiled", ignore=shutil.ignore_patterns("segments-*"))
        shutil.copytree(ROOT / "scripts", folder / "scripts")
        shutil.copy(Path(__file__).with_name("zip_session.py"), folder)
        shutil.copy(plugin_zip, user.home / "plugin.zip")
        # Whichever pyqtgraph a QGIS has is hidden.
        (folder / "scripts" / "pyqtgraph.py").write_text("raise ImportError('No module named pyqtgraph')")
        yield user


@pytest.fixture(scope="module")
def qgis_variables(user):
    main = ensure_qgis(Path(sys.executable))
    if "user" in user.process and not all(own.stat().st_mode & stat.S_IXOTH for own in main.python.parents):
        main = from_conda_forge(Path(sys.executable), user.folder / "qgis")
    own = {name: value for name, value in main.variables.items() if os.environ.get(name) != value}
    own.pop("IFMA_PYTHON", None)
    own["PATH"] = f"{main.python.parent}:{user.variables['PATH']}"
    return {"system": user.variables, "main": user.variables | own}


@pytest.fixture(scope="module")
def headless_setup(user, qgis_variables, plugin_zip):
    profile = install_in_profile(plugin_zip, user.home / "headless")
    variables = qgis_variables["main"] | profile | {"QT_QPA_PLATFORM": "offscreen"}

    def run(*parameters):
        ending = user.run(["qgis_process", "run", "ifma:setup", *parameters], variables)
        assert ending.returncode == 0, ending.stdout + ending.stderr

    return run


@pytest.fixture(scope="module")
def records(user, qgis_variables, headless_setup):
    headless_setup("--ACTION=download", f"--BUILD={BUILD}", "--EXTRAS=points", f"--WHEELS={user.wheels}")
    screenshots, records = ROOT / "runs" / "screenshots", {}
    screenshots.mkdir(parents=True, exist_ok=True)
    for name, variables in qgis_variables.items():
        folder = user.home / name
        import_folders = [str(user.folder / "scripts"), variables.get("PYTHONPATH")]
        # With no settings of the machine's, pip has only the folder of wheels.
        variables = {key: value for key, value in variables.items() if not key.startswith("PIP_")} | {
            **quiet_profile(folder),
            "PIP_CONFIG_FILE": os.devnull,
            "PYTHONPATH": os.pathsep.join(filter(None, import_folders)),
        }
        user.take_home()
        task = {"wheels": str(user.wheels), "is_first": not records}
        try:
            records[name] = run_in_desktop(
                user.folder / "zip_session.py", folder, task, variables, **user.process
            )
        finally:
            for picture in folder.glob("*.png"):
                shutil.copyfile(picture, screenshots / f"zip_{name}_{picture.name}")
    return records


@both
def test_the_zip_installs_for_a_user_who_cannot_write_to_it(records, name):
    assert records[name]["user_id"] != 0
    assert not records[name]["plugin_is_writable"]
    assert "ifma:dsm" in records[name]["algorithms"]


def test_ci_has_the_oldest_qgis_and_the_last_of_series_3(records):
    if not os.environ.get("CI"):
        pytest.skip("a developer may have any QGIS")
    assert [record["qgis"][:4] for record in records.values()] == ["3.22", "3.44"]


def test_the_first_start_offers_the_set_up_and_says_its_size(records):
    assert "set up once" in records["system"]["offer"]
    assert "Downloads about" in records["system"]["plan"]
    assert "private copy" in records["system"]["dock_before"]


def test_a_cancelled_set_up_does_not_look_finished(records):
    assert records["system"]["status_after_cancel"] == "The engine's set-up did not finish."
    assert "did not finish" in records["system"]["refusal_after_cancel"]


def test_the_set_up_installs_compiles_and_tests(records, user):
    assert "Successfully installed" in records["system"]["setup_log"]
    assert list((user.home / "compiled").glob("segments-*/*.nbc"))
    assert len(set(records["system"]["progress"])) > 3


@both
def test_the_engine_ends_ready(records, name):
    assert records[name]["status"] == "The engine is ready.", records[name]["setup_log"]
    assert "Working matchers: default, sgm" in records[name]["setup_log"]


def test_a_missing_extra_is_offered_and_then_works(records):
    record = records["main"]
    assert "--EXTRAS=points" in record["extra_refusal"]
    assert "-m pip install 'laspy[lazrs]" in record["extra_refusal_for_own_python"]
    assert "extra 'points'" in record["offer"]
    assert "about 1 MB" in record["plan"]
    assert record["points_bytes"] > 1000


def test_a_failed_addition_leaves_the_engine_working(records):
    assert "No matching distribution" in records["main"]["failure"]
    assert records["main"]["status_after_failure"] == "The engine is ready."


@both
def test_the_sample_gives_a_good_dsm_on_the_map(records, name):
    assert {"hillshade", "singlebandpseudocolor"} <= set(records[name]["renderers"])
    assert records[name]["mae"] < 2


@both
def test_the_dock_draws_with_the_private_pyqtgraph(records, name, user):
    assert Path(records[name]["pyqtgraph"]).is_relative_to(user.data)
    assert records[name]["path_is_unchanged"]


@both
def test_the_diagnostics_are_copied_without_the_home(records, name):
    report = records[name]["clipboard"]
    assert "Engine: ~/.local/share/ifma-stereo/engine/venv/bin/python" in report
    assert "torch 2.13" in report
    assert "Zo" not in report


@both
def test_the_settings_page_is_in_the_options(records, name):
    assert records[name]["threads_set"] == 1


@both
def test_the_examples_reach_the_toolbox(records, name):
    assert records[name]["valid_models"] == len(list((ROOT / "resources" / "models").glob("*.model3")))


@both
def test_unloading_takes_the_menu_away(records, name):
    assert "IFMA Stereo" not in records[name]["menus_after_unloading"]


def test_removing_leaves_only_the_log(records, user, headless_setup):
    headless_setup("--ACTION=remove")
    assert [path.name for path in user.data.iterdir()] == ["setup.log"]
