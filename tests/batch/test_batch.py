"""cudah264-batch on a real Ray. Ray probes the network, so it runs in one that has only loopback."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BATCH, PLAIN, RAY = (Path(sys.executable).with_name(name) for name in ("cudah264-batch", "cudah264", "ray"))
# Quick, and with enough bytes that some reach the disk early in a short file.
SETTINGS = ["--set", "speed-preset=ultrafast", "--set", "rc-mode=cqp", "--set", "quantizer=1"]
ADDRESS = "127.0.0.1:6379"


class Network:
    """A network namespace of the test's own. Every process in it was started here."""

    def __init__(self):
        script = "echo ready && exec sleep 900"
        self._holder = subprocess.Popen(
            [ROOT / "tests/loopback-only", "sh", "-c", script], stdout=subprocess.PIPE
        )
        if not self._holder.stdout.readline():
            pytest.skip("this system allows no network namespace")
        self._name = os.readlink(f"/proc/{self._holder.pid}/ns/net")
        assert self._name != os.readlink("/proc/self/ns/net")

    def start(self, *command, **options):
        enter = ["nsenter", f"--target={self._holder.pid}", "--user", "--net", "--preserve-credentials"]
        return subprocess.Popen([*enter, *command], **options)

    def run(self, *command):
        process = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        output = process.communicate(timeout=600)[0]
        return process.returncode, output

    def processes(self):
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.readlink(process / "ns/net") == self._name:
                    yield process

    def close(self):
        for process in list(self.processes()):
            with suppress(ProcessLookupError):
                os.kill(int(process.name), signal.SIGKILL)
        self._holder.communicate()


@pytest.fixture(autouse=True)
def environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def network(monkeypatch):
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        for name in ("RAY_TMPDIR", "HOME"):
            monkeypatch.setenv(name, folder)
        monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        monkeypatch.setenv("RAY_worker_niceness", "0")  # On a busy machine its workers would starve.
        own = Network()
        yield own
        own.close()


def make_clip(name, frames=5, size="64x48"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    sources = ["-f", "lavfi", "-i", f"testsrc2=size={size}:rate=25", "-f", "lavfi", "-i", "sine"]
    codecs = ["-t", str(frames / 25), "-c:v", "mpeg4", "-q:v", "3", "-c:a", "aac"]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *sources, *codecs, "made.mkv"], check=True)
    Path("made.mkv").rename(name)


def video_bytes(path):
    command = ["ffmpeg", "-v", "error", "-i", path, "-map", "0:v", "-c", "copy", "-f", "h264", "-"]
    return subprocess.check_output(command)


def read_report():
    report = json.loads(Path("out/cudah264-batch.json").read_text())
    return {Path(entry["input"]).name: entry for entry in report["files"]}


def wait_until(condition, batch):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert batch.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)
    return result


def is_in_mid_file(process):
    with suppress(OSError):
        files = [file for file in (process / "fd").iterdir() if os.readlink(file).endswith(".part")]
        return any(file.stat().st_size > 0 for file in files)
    return False


def halt_a_writer(network, batch):
    """Stops a worker that is part of the way through an output."""
    for process in filter(is_in_mid_file, network.processes()):
        if (pid := int(process.name)) != batch.pid:
            os.kill(pid, signal.SIGSTOP)
            if is_in_mid_file(process):
                return pid
            os.kill(pid, signal.SIGCONT)
    return None


def test_two_nodes_lose_a_worker_in_mid_file_and_give_the_bytes_of_a_plain_run(network):
    for n in range(3):
        make_clip(f"in/{n}.mkv", frames=70 + n, size="128x96")
    assert network.run(RAY, "get-auth-token", "--generate")[0] == 0
    node = [RAY, "start", "--num-cpus=1", "--object-store-memory=80000000", "--disable-usage-stats"]
    for role in (["--head", "--include-dashboard=false"], [f"--address={ADDRESS}"]):
        with Path("ray.log").open("w") as log:  # Not a pipe, which the node would hold open.
            status = network.start(*node, *role, stdout=log, stderr=log).wait(300)
        assert status == 0, Path("ray.log").read_text()

    batch = network.start(BATCH, "in", "--output", "out", "--address", ADDRESS, *SETTINGS)
    victim = wait_until(lambda: halt_a_writer(network, batch), batch)
    # The victim holds its node's one CPU, so the other node does the other files.
    wait_until(lambda: len(list(Path("out").glob("*.mp4"))) == 2, batch)
    os.kill(victim, signal.SIGKILL)
    assert batch.wait(600) == 0

    files = read_report().values()
    assert [entry["status"] for entry in files] == ["encoded"] * 3
    assert len({entry["worker"] for entry in files} - {victim}) < 3, "no worker lasted from file to file"
    assert not list(Path("out").rglob("*.part"))
    for n in range(3):
        plain = [PLAIN, f"in/{n}.mkv", f"{n}.mp4", *SETTINGS]
        subprocess.run(plain, check=True)
        assert video_bytes(f"out/{n}.mp4") == video_bytes(f"{n}.mp4")

    status, output = network.run(BATCH, "in", "--output", "new", "--address", ADDRESS, "--set", "quantizer=x")
    assert status == 2 and "'x' is not a value" in output


def test_a_local_run_names_bad_files_and_does_only_what_is_missing(network):
    awkward = ['it\'s "a" ! fakesink $(touch x) é\n', os.fsdecode(b"-latin\xe9")]
    make_clip("in/done.mkv")
    for stem in awkward:
        shutil.copy("in/done.mkv", f"in/{stem}.mkv")
    Path("in/text.mp4").write_text("This is no video.\n" * 50)
    Path("in/cut.mkv").write_bytes(Path("in/done.mkv").read_bytes()[:-1500])

    status, output = network.run(BATCH, "in", "absent.mp4", "--output", "out", *SETTINGS)
    assert status == 1, output
    for expected in (
        "CPU backend",
        "5/5 files",
        "cut.mkv: it is cut off",
        "text.mp4: ",
        "absent.mp4: cannot read",
    ):
        assert expected in output
    outputs = {path.stem: path.stat() for path in Path("out").glob("*.mp4")}
    assert outputs.keys() == {"done", *awkward}
    probe = ["ffprobe", "-v", "error", "-of", "csv=p=0", "-show_entries", "stream=codec_name", "out/done.mp4"]
    assert subprocess.check_output(probe, text=True).split() == ["h264", "aac"]

    Path("in/text.mp4").unlink()
    shutil.copy("in/done.mkv", "in/cut.mkv")
    status, output = network.run(BATCH, "in", "--output", "out", *SETTINGS)
    assert status == 0, output
    assert {name for name, entry in read_report().items() if entry["status"] != "present"} == {"cut.mkv"}
    assert Path("out/done.mp4").stat().st_mtime_ns == outputs["done"].st_mtime_ns
    assert video_bytes("out/cut.mp4") == video_bytes("out/done.mp4")


MOVED_WORKER = """
import os
from importlib import metadata
from pathlib import Path
from cudah264_batch.library import Job
from cudah264_batch.worker import run_job

def worker_with(gpu):
    os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    outcome = run_job(Job(Path("in.mkv"), Path("out.mp4"), Path()), {"backend": "cpu"})
    assert outcome["frames"] == 5
    return outcome["worker"]

assert worker_with("0") == os.getpid() != worker_with("1")
"""


def test_a_worker_that_is_given_another_gpu_does_not_stay_on_its_first():
    make_clip("in.mkv")
    subprocess.run([sys.executable, "-c", MOVED_WORKER], check=True, timeout=300)


def test_the_version_is_printed_with_no_other_argument():
    printed = subprocess.check_output([BATCH, "--version"], text=True)
    assert printed == f"cudah264-batch {metadata.version('cudah264-batch')}\n"


def test_the_encoder_is_required_from_the_checkout_and_not_from_an_index():
    (requirement,) = (text for text in metadata.requires("cudah264-batch") if text.startswith("cudah264"))
    assert requirement.replace(" ", "") == f"cudah264@{ROOT.resolve().as_uri()}"
