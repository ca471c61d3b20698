"""What the installed wheel holds."""

import importlib.metadata
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import av
import pytest
from packaging.requirements import Requirement

import cudah264
from cudah264 import _native

PACKAGE = Path(cudah264.__file__).parent
NEWEST_TRIED_PYAV = 19


def allowed_pyav(**environment):
    requirements = [Requirement(text) for text in importlib.metadata.requires("cudah264")]
    (pyav,) = (each for each in requirements if each.name == "av" and each.marker.evaluate(environment))
    return pyav.specifier


def test_the_wheel_is_typed_and_has_the_librarys_version():
    assert importlib.metadata.version("cudah264") == cudah264.__version__
    assert (PACKAGE / "py.typed").exists()
    stub = (PACKAGE / "_native.pyi").read_text()
    declared = set(re.findall(r"(?:def|class) ([A-Za-z]\w*)", stub) + re.findall(r"(\w+) = \.\.\.", stub))
    owners = (_native, _native.Encoder, _native.Tensor, _native.PixelFormat)
    assert declared == {name for owner in owners for name in dir(owner) if not name.startswith("_")}


@pytest.mark.parametrize("name", ["cudah264", "cudah264-nvenc"])
def test_a_command_prints_the_version(name):
    printed = subprocess.check_output([Path(sysconfig.get_path("scripts")) / name, "--version"], text=True)
    assert printed == f"{name} {importlib.metadata.version('cudah264')}\n"


def test_no_python_gets_a_major_version_of_pyav_that_the_tests_have_not_run_on():
    allowed = allowed_pyav()
    assert av.__version__ in allowed
    assert f"{NEWEST_TRIED_PYAV + 1}.0" not in allowed
    assert int(av.__version__.split(".")[0]) <= NEWEST_TRIED_PYAV


@pytest.mark.parametrize("python", ["3.12", "3.13"])
def test_the_newest_tried_pyav_may_stay_where_it_is_installed(python):
    assert f"{NEWEST_TRIED_PYAV}.0" in allowed_pyav(python_version=python)


def test_the_extension_has_the_stable_abi_and_needs_only_the_systems_own_libraries():
    assert _native.__file__.endswith(".abi3.so")
    found = dict(
        re.findall(r"(\S+)\.so\S* => (\S+)", subprocess.check_output(["ldd", _native.__file__], text=True))
    )
    assert Path(found.pop("libcudah264-python")).resolve().is_relative_to(PACKAGE.resolve())
    assert "(RPATH)" in subprocess.check_output(["readelf", "-d", _native.__file__], text=True)
    assert set(found) <= {"libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libstdc++"}


def test_the_wheel_brings_cudah264_nvenc():
    command = Path(sysconfig.get_path("scripts")) / "cudah264-nvenc"
    load = "import ctypes; ctypes.CDLL('libnvidia-encode.so.1'); print(open('/proc/self/maps').read())"
    loaded = subprocess.check_output([command, sys.executable, "-c", load], text=True)
    for library in ("nvenc_door/libnvidia-encode.so.1", "lib/libcudah264-python.so"):
        assert str(PACKAGE.resolve() / library) in loaded
