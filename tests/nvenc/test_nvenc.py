"""Our statement of NVENC's interface against NVIDIA's headers, and the command."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMMAND = ROOT / "nvenc/cudah264-nvenc"
# Include folders: the distribution's, and any that NVENC_HEADERS names, with colons between.
HEADERS = ["/usr/include", *filter(None, os.environ.get("NVENC_HEADERS", "").split(":"))]


@pytest.mark.parametrize("folder", HEADERS)
def test_every_offset_and_number_is_as_nvidias_header_has_it(folder, tmp_path):
    assert (Path(folder) / "ffnvcodec/nvEncodeAPI.h").is_file()
    sources = [ROOT / "tests/nvenc/layout.cpp", ROOT / "nvenc/catalogue.cpp"]
    flags = ["-std=c++20", "-w", f"-I{ROOT}", f"-I{folder}", "-ldl"]
    subprocess.run(["c++", *sources, *flags, "-o", tmp_path / "layout"], check=True)
    result = subprocess.run([tmp_path / "layout"], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.parametrize(("before", "after"), [("", ""), ("/a b:/c", ":/a b:/c")])
def test_the_command_puts_its_folder_first_and_passes_arguments_and_status(before, after):
    script = 'printf "%s|" "$LD_LIBRARY_PATH" "$@"; exit 7'
    line = [COMMAND, "sh", "-c", script, "sh", "a $b", "*", "--version"]
    environment = os.environ | {"LD_LIBRARY_PATH": before}
    result = subprocess.run(line, env=environment, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (7, f"{COMMAND.resolve().parent}{after}|a $b|*|--version|")


def test_the_command_names_its_folder_and_needs_a_program():
    assert subprocess.check_output([COMMAND, "--folder"], text=True) == f"{COMMAND.resolve().parent}\n"
    result = subprocess.run([COMMAND], capture_output=True, text=True, check=False)
    assert result.returncode == 2 and result.stderr.startswith("usage:")
