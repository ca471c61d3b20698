import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()


@pytest.fixture(scope="session")
def plugin(build):
    """The plugin's file. A test that asks for it is skipped in a build with -Dgstreamer=disabled."""
    options = json.loads((build / "meson-info/intro-buildoptions.json").read_text())
    if any(option["name"] == "gstreamer" and option["value"] == "disabled" for option in options):
        pytest.skip("this build has no plugin")
    return build / "gst/libgstcudah264.so"
