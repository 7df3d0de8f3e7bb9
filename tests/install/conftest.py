"""These tests run in the engine's environment, and install what is built as a user would."""

import os
import shutil

import pytest

from devtools.package import build_plugin_zip


@pytest.fixture(scope="session")
def plugin_zip(tmp_path_factory):
    return build_plugin_zip(tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="session")
def require():
    """Skips without a system's program, except in CI, which installs them all."""

    def check(program):
        if shutil.which(program) is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")

    return check
