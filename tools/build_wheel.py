"""Builds the package's wheel with the options of a configured build folder.

tools/build_wheel.py CONFIGURED_FOLDER BUILD_FOLDER WHEEL_FOLDER

Where the first two are one folder, the library is not compiled a second time.
"""

import json
import os
import sys
from pathlib import Path

import mesonpy

# What meson-python and pyproject.toml would otherwise change.
KEPT_OPTIONS = ("b_ndebug", "buildtype", "examples", "gstreamer", "tests")
# What another folder needs, to get the same library.
COPIED_OPTIONS = ("buildtype", "cuda", "gpu_architectures")


def main() -> None:
    configured, build, wheels = (Path(argument).resolve() for argument in sys.argv[1:])
    options = json.loads((configured / "meson-info/intro-buildoptions.json").read_text())
    names = KEPT_OPTIONS if build == configured else COPIED_OPTIONS
    kept = [f"-D{option['name']}={option['value']}" for option in options if option["name"] in names]
    wheels.mkdir(parents=True, exist_ok=True)
    os.chdir(Path(__file__).parents[1])
    targets = ["python/_native.abi3.so"]
    if {option["name"]: option["value"] for option in options}.get("nvenc") != "disabled":
        targets.append("python/libnvidia-encode.so.1")
    settings = {"build-dir": str(build), "setup-args": kept, "compile-args": targets}
    mesonpy.build_wheel(str(wheels), settings)


if __name__ == "__main__":
    main()
