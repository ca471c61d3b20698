"""Builds the package's wheel in a configured build folder, so that the library is not compiled a second time.

tools/build_wheel.py BUILD_FOLDER WHEEL_FOLDER
"""

import json
import os
import sys
from pathlib import Path

import mesonpy

# What meson-python and pyproject.toml would otherwise change.
KEPT_OPTIONS = ("b_ndebug", "buildtype", "examples", "gstreamer", "tests")


def main() -> None:
    build, wheels = (Path(argument).resolve() for argument in sys.argv[1:])
    options = json.loads((build / "meson-info/intro-buildoptions.json").read_text())
    kept = [f"-D{option['name']}={option['value']}" for option in options if option["name"] in KEPT_OPTIONS]
    wheels.mkdir(parents=True, exist_ok=True)
    os.chdir(Path(__file__).parents[1])
    targets = ["python/_native.abi3.so"]
    if {option["name"]: option["value"] for option in options}.get("nvenc") != "disabled":
        targets.append("python/libnvidia-encode.so.1")
    settings = {"build-dir": str(build), "setup-args": kept, "compile-args": targets}
    mesonpy.build_wheel(str(wheels), settings)


if __name__ == "__main__":
    main()
