"""The library and the plugin throw and catch their exceptions whatever the process loaded before them.

libunwind, which GStreamer loads, and libgcc_s, which libstdc++ loads, have functions of the same names.
"""

import os
import subprocess
import sys

import pytest

UNWIND, CXX, GSTREAMER = "libunwind.so.8", "libstdc++.so.6", "libgstreamer-1.0.so.0"
ORDERS = [
    [],
    [(CXX, "LOCAL")],
    [(CXX, "GLOBAL")],
    [(UNWIND, "GLOBAL"), (CXX, "LOCAL")],
    [(UNWIND, "LOCAL"), (CXX, "GLOBAL")],
    [(CXX, "LOCAL"), (UNWIND, "GLOBAL")],
    [(CXX, "LOCAL"), (GSTREAMER, "GLOBAL")],
]

# A buffer that is too small for its caps becomes an exception, and then an error on the bus.
RUN_THE_PLUGIN = f"""
gst = CDLL("{GSTREAMER}")
for function in (gst.gst_parse_launch, gst.gst_element_get_bus, gst.gst_bus_timed_pop_filtered):
    function.restype = c_void_p
gst.gst_init(None, None)
line = b'''fakesrc num-buffers=1 format=time sizetype=fixed sizemax=100
  ! video/x-raw,format=I420,width=32,height=32,framerate=30/1 ! cudah264enc ! fakesink'''
pipeline = c_void_p(gst.gst_parse_launch(line, None))
NULL, PLAYING, ERROR = 1, 4, 2
gst.gst_element_set_state(pipeline, PLAYING)
bus = c_void_p(gst.gst_element_get_bus(pipeline))
assert gst.gst_bus_timed_pop_filtered(bus, c_uint64(60 * 10**9), ERROR)
gst.gst_element_set_state(pipeline, NULL)
"""

# An unknown option becomes an exception, and then a status.
RUN_THE_LIBRARY = """
library = CDLL(sys.argv[1])
library.cudah264_last_error.restype = c_char_p
encoder = c_void_p()
assert library.cudah264_create(byref(encoder)) == 0
assert library.cudah264_set_option(encoder, b"no-such-option", b"1") != 0
assert b"no-such-option" in library.cudah264_last_error()
"""

in_each_order = pytest.mark.parametrize(
    "order", ORDERS, ids=lambda order: ",".join(f"{name}:{scope}" for name, scope in order)
)


def run_after(order, script, *arguments, **variables):
    loads = "".join(f"CDLL('{name}', RTLD_{scope})\n" for name, scope in order)
    command = [sys.executable, "-c", f"import sys\nfrom ctypes import *\n{loads}{script}", *arguments]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@in_each_order
def test_the_plugin_reports_an_error_whatever_was_loaded_first(plugin, tmp_path_factory, order):
    registry = tmp_path_factory.getbasetemp() / "registry.bin"
    run_after(order, RUN_THE_PLUGIN, GST_PLUGIN_PATH=plugin.parent, GST_REGISTRY=registry)


@in_each_order
def test_the_library_reports_an_error_whatever_was_loaded_first(build, order):
    run_after(order, RUN_THE_LIBRARY, build / "libcudah264.so.1")
