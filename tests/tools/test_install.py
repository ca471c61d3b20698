"""What leaves the checkout: the installed plugin and the Debian package."""

import os
import re
import shutil
import subprocess

import pytest

ALLOWED_LIBRARIES = (
    r"lib(gst\w+-1\.0|g(lib|object|module)-2\.0|stdc\+\+|gcc_s|c|m|dl|rt|pthread)\.so\.\d+|ld-linux.*"
)


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def assert_stands_alone(tree):
    (plugin,) = tree.rglob("gstreamer-1.0/libgstcudah264.so")
    dynamic = output("readelf", "--dynamic", plugin)
    needed = re.findall(r"\(NEEDED\).*\[(.+)\]", dynamic)
    assert needed and [name for name in needed if not re.fullmatch(ALLOWED_LIBRARIES, name)] == []
    assert "RUNPATH" not in dynamic and "RPATH" not in dynamic
    exported = [line.split()[-1] for line in output("nm", "-D", "--defined-only", plugin).splitlines()]
    assert sorted(exported) == ["gst_plugin_cudah264_get_desc", "gst_plugin_cudah264_register"]

    environment = os.environ | {"GST_PLUGIN_PATH": str(plugin.parent), "GST_REGISTRY": str(tree / "registry")}
    assert str(plugin) in output("gst-inspect-1.0", "cudah264enc", env=environment)
    line = "videotestsrc num-buffers=5 ! video/x-raw,width=64,height=48 ! cudah264enc ! mp4mux ! filesink"
    output("gst-launch-1.0", "-q", *line.split(), "location=out.mp4", env=environment, cwd=tree)
    count = ["-count_frames", "-show_entries", "stream=nb_read_frames", "-of", "csv=p=0"]
    assert output("ffprobe", "-v", "error", *count, tree / "out.mp4").strip() == "5"


def test_meson_installs_a_plugin_that_stands_alone(build, tmp_path):
    output("meson", "install", "-C", build, "--no-rebuild", "--destdir", tmp_path)
    assert_stands_alone(tmp_path)


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="this is not Debian or Ubuntu")
def test_the_package_holds_a_plugin_that_stands_alone(root, build, tmp_path):
    package = output(root / "tools/package", tmp_path, "--built", build).strip()
    needs = output("dpkg-deb", "--field", package, "Depends")
    assert "libgstreamer1.0-0" in needs and "cuda" not in needs
    output("dpkg-deb", "--extract", package, tmp_path / "tree")
    assert_stands_alone(tmp_path / "tree")
