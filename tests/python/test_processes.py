"""Imports, warnings, threads, signals and forks, each in a process of its own."""

import subprocess

import pytest

# Minutes of work for the CPU, in the memory of one frame.
LONG_CLIP = """
        noise = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
        frames = np.broadcast_to(noise, (200_000, *noise.shape))
"""


def test_packets_need_neither_pyav_nor_gstreamer(script):
    script("""
        assert cudah264.Encoder(32, 32).encode(np.zeros((32, 32, 3), np.uint8))
        assert "av" not in sys.modules
        assert "libgst" not in open("/proc/self/maps").read()
    """)


def test_with_no_gpu_there_is_one_warning_at_the_callers_line(script):
    done = script("""
        import warnings
        warnings.simplefilter("always")
        frames = np.zeros((2, 32, 32, 3), np.uint8)
        cudah264.encode(frames, backend="cpu")
        cudah264.encode(frames)
        cudah264.encode_many([frames] * 3)
        try:
            cudah264.encode(frames, backend="cuda")
        except cudah264.NoDeviceError:
            print(cudah264.count_gpus())
    """)
    (warning,) = (line for line in done.stderr.splitlines() if "Warning" in line)
    assert warning.startswith("<string>:7: RuntimeWarning") and "CPU" in warning
    assert done.stdout == "0\n"


@pytest.mark.parametrize("call", ["encode(frames, 'clip.mp4')", "encode_many([frames] * 3, workers=2)"])
def test_ctrl_c_ends_a_call_and_leaves_nothing_behind(script, tmp_path, call):
    script(f"""{LONG_CLIP}
        import av, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        start = time.process_time()  # Unlike the clock, this does not go by what else the machine does.

        def interrupt_the_work():
            while time.process_time() - start < 0.5:
                time.sleep(0.02)
            os.kill(os.getpid(), signal.SIGINT)

        try:
            threading.Thread(target=interrupt_the_work).start()
            cudah264.{call}
        except KeyboardInterrupt:
            assert time.process_time() - start < 10
        else:
            sys.exit("it ran to the end")
        assert cudah264.encode(frames[:2])
    """)
    assert not list(tmp_path.iterdir())


def test_python_runs_beside_a_thread_that_encodes_and_may_end_before_it(script):
    script(f"""{LONG_CLIP}
        encoder = cudah264.Encoder(128, 96)
        encoder.encode(noise)
        threading.Thread(target=encoder.encode, args=[frames], daemon=True).start()
        times = [time.monotonic()]
        for _ in range(200):  # Each would wait 50 ms for a call that kept the GIL.
            time.sleep(0.001)
            times.append(time.monotonic())
        assert np.median(np.diff(times)) < 0.025  # A busy machine holds up some of them, but not most.

        class SlowToGo:  # The thread asks for the GIL while Python shuts down.
            def __del__(self, sleep=time.sleep):
                sleep(0.3)

        sys.slow = SlowToGo()
    """)


def test_threads_may_share_an_encoder(script):
    script("""
        from concurrent.futures import ThreadPoolExecutor
        from movies import clip, decode_packets, shows
        frames, encoder = clip(12), cudah264.Encoder(64, 48)
        packets = [packet for (packet,) in ThreadPoolExecutor(4).map(encoder.encode, frames)]
        order = np.argsort([packet.pts for packet in packets])
        assert shows(decode_packets([packets[i] for i in order]), frames[order])
    """)


def test_forked_workers_encode_after_their_parent_has(script):
    script("""
        import multiprocessing
        from movies import clip, shows

        def work(seed):
            return cudah264.encode(clip(seed=seed), audio=np.zeros(800), sample_rate=8000)

        def use_the_parents(_):
            try:
                encoder.encode(clip(1))
            except cudah264.StateError as error:
                encoder.close()
                return str(error)

        encoder = cudah264.Encoder(64, 48)
        encoder.encode(clip(1))
        expected = [work(seed) for seed in range(3)]
        with cudah264.Writer("parent.mp4") as writer:
            writer.write(clip())
            with multiprocessing.get_context("fork").Pool(2) as pool:
                assert pool.map(work, range(3)) == expected
                assert "fork" in pool.apply(use_the_parents, [0])
        assert shows(open("parent.mp4", "rb").read(), clip())
    """)


# Like NVIDIA's where it sees no GPU, it fails to start, and then crashes a forked child that tries again.
DRIVER_WITHOUT_A_GPU = """
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static int tried_by;
int start(void) {
  if (tried_by && tried_by != getpid()) abort();
  tried_by = getpid();
  return 100;
}
static int fail(void) { return 1; }
int cuDriverGetVersion(int* version) { return *version = 99000, 0; }
int cuGetProcAddress_v2(const char* name, void** call) {
  *call = strcmp(name, "cuInit") ? fail : start;
  return 0;
}
"""


@pytest.mark.parametrize(
    "parent",
    [
        'del os.environ["CUDA_VISIBLE_DEVICES"]; cudah264.count_gpus()',
        "driver.start()",  # As PyTorch would.
    ],
)
def test_a_forked_child_leaves_alone_a_driver_that_did_not_start_in_its_parent(script, tmp_path, parent):
    library = tmp_path / "driver.so"
    compiler = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-xc", "-", "-o", library]
    subprocess.run(compiler, input=DRIVER_WITHOUT_A_GPU, text=True, check=True)
    script(f"""
        import ctypes
        driver = ctypes.CDLL("./driver.so")
        {parent}
        frames = np.zeros((2, 32, 32, 3), np.uint8)
        expected = cudah264.encode(frames, backend="cpu")
        if os.fork() == 0:
            os._exit(cudah264.encode(frames) != expected)
        assert os.wait()[1] == 0
    """)
