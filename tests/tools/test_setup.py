"""How Meson and tools/setup.sh answer a machine's GPUs, toolkit and libraries, which scripts stand in for."""

import json
import os
import re
import subprocess

import pytest

CODES = {
    "11.8": "75 80 86 87 89 90",
    "12.4": "75 80 86 87 89 90",
    "12.8": "75 80 86 87 89 90 100 101 120",
    "13.0": "75 80 86 87 88 89 90 100 110 103 120 121",
}
QUICK = ["-Dgstreamer=disabled", "-Dtests=disabled", "-Dexamples=disabled"]


class Machine:
    def __init__(self, root, folder):
        self.root, self.toolkit, self.build = root, folder / "toolkit", folder / "build"
        self.environment = os.environ | {"PATH": f"{self.toolkit}/bin:{os.environ['PATH']}"}

    def write(self, name, text):
        path = self.toolkit / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def fit_gpus(self, *capabilities):
        lines = "\\n".join(capabilities)
        self.write(
            "bin/nvidia-smi", f'#!/bin/sh\n[ $# = 0 ] && echo "CUDA Version: 12.6" || printf "{lines}"\n'
        )

    def install_toolkit(self, version, target="."):
        codes = f"printf 'sm_%s\\n' {CODES[version]}"
        self.write("bin/nvcc", f'#!/bin/sh\n[ $1 = --version ] && echo "release {version}, V" || {codes}\n')
        self.write(f"{target}/include/cuda_runtime.h", "")
        self.write(f"{target}/lib/libcudart_static.a", "!<arch>\n")

    def run(self, *command, **variables):
        environment = self.environment | {"BUILD_DIR": self.build} | variables
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

    def script(self, line):
        return self.run("bash", "-c", f'set -euo pipefail; source "$0"; {line}', self.root / "tools/setup.sh")

    def configure(self):
        return self.script(f"configure {' '.join(QUICK)}")

    def meson(self, *options, **variables):
        return self.run("meson", "setup", self.build, self.root, *options, **variables)

    def gpu_code(self):
        """What nvcc is asked for: sm_N is a binary, and compute_N is PTX."""
        return " ".join(dict.fromkeys(re.findall(r",code=(\w+)", (self.build / "build.ninja").read_text())))


@pytest.fixture
def machine(root, tmp_path):
    return Machine(root, tmp_path)


@pytest.mark.parametrize("capabilities", [(), ("6.1",)])
def test_without_a_gpu_from_turing_on_no_toolkit_is_looked_for(machine, capabilities):
    machine.fit_gpus(*capabilities)
    assert machine.script('choose_cuda_options; echo "${cuda_options[*]}"').stdout == "-Dcuda=disabled\n"


def test_a_gpu_without_a_toolkit_is_told_what_to_install_and_then_built_for(machine):
    machine.fit_gpus("9.0", "8.6", "9.0")
    machine.install_toolkit("11.8")
    assert "apt-get install cuda-nvcc-12-6 cuda-cudart-dev-12-6" in machine.configure().stderr
    assert machine.gpu_code() == ""
    machine.install_toolkit("12.4")
    assert machine.configure().stderr == ""
    assert machine.gpu_code() == "sm_86 sm_90 compute_90"


def test_a_gpu_that_is_newer_than_the_toolkit_gets_ptx(machine):
    machine.fit_gpus("12.0")
    machine.install_toolkit("12.4")
    machine.configure()
    assert machine.gpu_code() == "sm_75 sm_80 sm_87 sm_90 compute_90"


def test_the_default_has_code_for_each_jetson_and_ptx_for_the_newest_gpu(machine):
    machine.install_toolkit("13.0")
    machine.meson(*QUICK)
    assert machine.gpu_code() == "sm_75 sm_80 sm_87 sm_90 sm_100 sm_110 sm_120 compute_120"


def test_on_a_jetson_the_runtime_is_found_and_thor_has_the_number_of_cuda_12(machine, tmp_path):
    machine.install_toolkit("12.8", target="targets/aarch64-linux")
    arm = "system = 'linux'\ncpu_family = 'aarch64'\ncpu = 'aarch64'\nendian = 'little'"
    (tmp_path / "arm.ini").write_text(f"[binaries]\nc = 'cc'\ncpp = 'c++'\n[host_machine]\n{arm}\n")
    machine.meson(*QUICK, "--cross-file", tmp_path / "arm.ini")
    assert machine.gpu_code() == "sm_75 sm_80 sm_87 sm_90 sm_100 sm_101 sm_120 compute_120"
    assert "targets/aarch64-linux/lib/libcudart_static.a" in (machine.build / "build.ninja").read_text()


def test_without_gstreamer_the_library_is_built_and_the_plugin_is_said_to_be_left_out(machine, tmp_path):
    done = machine.meson("-Dcuda=disabled", PKG_CONFIG_LIBDIR=tmp_path, PKG_CONFIG_PATH="", CMAKE="false")
    assert "WARNING: The GStreamer plugin is left out" in done.stdout
    installed = json.loads((machine.build / "meson-info/intro-installed.json").read_text())
    assert any("libcudah264.so" in path for path in installed)
    assert not any("libgstcudah264" in path for path in installed)


@pytest.mark.parametrize(("version", "is_too_old"), [("0.61.2", True), ("0.64.0", False), ("1.10.1", False)])
def test_beside_a_meson_that_is_too_old_for_a_wheel_a_newer_one_gets_its_own_folder(
    machine, version, is_too_old
):
    machine.write("bin/meson", f"#!/bin/sh\necho {version}\n")
    folder, meson = machine.script(
        'choose_package_build; echo "$package_build $package_meson"'
    ).stdout.split()
    assert (folder != str(machine.build)) == meson.endswith("/.venv/bin/meson") == is_too_old
