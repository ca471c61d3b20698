"""What leaves the checkout: the installed library and plugin, and the Debian packages."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

# No C++ runtime, which is linked in, and nothing of CUDA's.
C_LIBRARY = r"lib(c|m|dl|rt|pthread)\.so\.\d+|ld-linux.*"
GSTREAMER = r"lib(gst\w+-1\.0|g(lib|object|module)-2\.0)\.so\.\d+"

CLIENT = """
#include <cudah264.h>
#include <stdio.h>
int main(void) { return puts(cudah264_version()) < 0; }
"""

needs_debhelper = pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="this is not Debian or Ubuntu")


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def version(build):
    return json.loads(output("meson", "introspect", "--projectinfo", build))["version"]


def exports_of(module, allowed_libraries):
    dynamic = output("readelf", "--dynamic", module)
    needed = re.findall(r"\(NEEDED\).*\[(.+)\]", dynamic)
    assert needed and [name for name in needed if not re.fullmatch(allowed_libraries, name)] == []
    assert "RUNPATH" not in dynamic and "RPATH" not in dynamic
    return {line.split()[-1] for line in output("nm", "-D", "--defined-only", module).splitlines()}


def assert_a_c_program_can_use_the_library(tree, version):
    (library,) = tree.rglob("libcudah264.so.1")
    (header,) = tree.rglob("cudah264.h")
    declared = set(re.findall(r"^CUDAH264_API [^(]*?(\w+)\(", header.read_text(), re.MULTILINE))
    assert exports_of(library, C_LIBRARY) == declared

    (description,) = tree.rglob("cudah264.pc")
    places = {"PKG_CONFIG_LIBDIR": description.parent, "PKG_CONFIG_SYSROOT_DIR": tree}
    environment = os.environ | places | {"LD_LIBRARY_PATH": library.parent}
    flags = output("pkg-config", "--cflags", "--libs", "cudah264", env=environment).split()
    strict = ["-std=c99", "-pedantic", "-Wall", "-Werror"]
    output("cc", *strict, "-x", "c", "-", *flags, "-o", tree / "client", input=CLIENT)
    assert "[libcudah264.so.1]" in output("readelf", "--dynamic", tree / "client")
    assert output(tree / "client", env=environment).strip() == version


def assert_the_plugin_stands_alone(tree):
    (plugin,) = tree.rglob("gstreamer-1.0/libgstcudah264.so")
    entry_points = {"gst_plugin_cudah264_get_desc", "gst_plugin_cudah264_register"}
    assert exports_of(plugin, f"{C_LIBRARY}|{GSTREAMER}") == entry_points

    environment = os.environ | {"GST_PLUGIN_PATH": str(plugin.parent), "GST_REGISTRY": str(tree / "registry")}
    assert str(plugin) in output("gst-inspect-1.0", "cudah264enc", env=environment)
    line = "videotestsrc num-buffers=5 ! video/x-raw,width=64,height=48 ! cudah264enc ! mp4mux ! filesink"
    output("gst-launch-1.0", "-q", *line.split(), "location=out.mp4", env=environment, cwd=tree)
    count = ["-count_frames", "-show_entries", "stream=nb_read_frames", "-of", "csv=p=0"]
    assert output("ffprobe", "-v", "error", *count, tree / "out.mp4").strip() == "5"


def assert_only_the_command_finds_our_nvenc(tree, command):
    (library,) = tree.rglob("cudah264-nvenc/libnvidia-encode.so.1")
    assert {path.parent.name for path in tree.rglob("libnvidia-encode*")} <= {"cudah264-nvenc", "nvenc_door"}
    exports = {line.split()[-1] for line in output("nm", "-D", "--defined-only", library).splitlines()}
    assert exports == {"NvEncodeAPICreateInstance", "NvEncodeAPIGetMaxSupportedVersion"}
    load = "import ctypes; ctypes.CDLL('libnvidia-encode.so.1'); print(open('/proc/self/maps').read())"
    loaded = output(command, sys.executable, "-c", load)
    assert str(library) in loaded and str(library.parents[1] / "libcudah264.so.1") in loaded


def test_meson_installs_nvenc_in_a_private_folder(build, tmp_path):
    output("meson", "install", "-C", build, "--no-rebuild", "--destdir", tmp_path)
    (link,) = (path for path in tmp_path.rglob("*") if path.name == "cudah264-nvenc" and path.is_symlink())
    assert_only_the_command_finds_our_nvenc(tmp_path, f"{tmp_path}{link.readlink()}")


def test_meson_installs_a_library_that_needs_only_the_c_library(build, version, tmp_path):
    output("meson", "install", "-C", build, "--no-rebuild", "--destdir", tmp_path)
    assert_a_c_program_can_use_the_library(tmp_path, version)


def test_meson_installs_a_plugin_that_stands_alone(build, plugin, tmp_path):
    output("meson", "install", "-C", build, "--no-rebuild", "--destdir", tmp_path)
    for library in list(tmp_path.rglob("libcudah264.so*")):
        library.unlink()
    assert_the_plugin_stands_alone(tmp_path)


@needs_debhelper
def test_the_packages_hold_the_plugin_and_the_library(root, build, plugin, version, tmp_path):
    maintainer = {"DEBFULLNAME": "A & B/C", "DEBEMAIL": "a@example.org"}
    printed = output(root / "tools/package", tmp_path, "--built", build, env=os.environ | maintainer)
    nvenc, element, runtime, development = sorted(tmp_path.iterdir())
    assert printed == f"{element}\n" and element.name.startswith(f"gstreamer1.0-cudah264_{version}_")
    assert output("dpkg-deb", "--field", element, "Maintainer").strip() == "A & B/C <a@example.org>"

    needs = {path: output("dpkg-deb", "--field", path, "Depends") for path in (element, runtime, development)}
    assert "libgstreamer1.0-0" in needs[element] and "cuda" not in needs[element]
    assert re.fullmatch(r"libc6 \(.*?\)\n", needs[runtime])
    assert needs[development].strip() == f"libcudah264-1 (= {version})"

    output("dpkg-deb", "--extract", element, tmp_path / "plugin")
    assert_the_plugin_stands_alone(tmp_path / "plugin")
    notice = (tmp_path / "plugin/usr/share/doc/gstreamer1.0-cudah264/copyright").read_text()
    assert (root / "LICENSE").read_text() in notice
    for package in (runtime, development):
        output("dpkg-deb", "--extract", package, tmp_path / "library")
    assert_a_c_program_can_use_the_library(tmp_path / "library", version)

    assert f"libcudah264-1 (= {version})" in output("dpkg-deb", "--field", nvenc, "Depends")
    assert "shlibs" not in output("dpkg-deb", "--info", nvenc)
    output("dpkg-deb", "--extract", nvenc, tmp_path / "library")
    assert_only_the_command_finds_our_nvenc(tmp_path / "library", tmp_path / "library/usr/bin/cudah264-nvenc")


@needs_debhelper
def test_a_build_of_the_plugin_alone_gives_its_package_alone(root, build, plugin, tmp_path):
    partial = tmp_path / "build"
    partial.mkdir()
    for name in ("gst", "meson-info", "meson-private"):
        (partial / name).symlink_to(build / name)
    printed = output(root / "tools/package", tmp_path / "dist", "--built", partial)
    assert [f"{path}\n" for path in (tmp_path / "dist").iterdir()] == [printed]


def test_the_debian_changelog_has_the_projects_version(root, version):
    assert (root / "debian/changelog").read_text().startswith(f"gst-cudah264 ({version}) ")
