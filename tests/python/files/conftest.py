import threading

import pytest

from cudah264.files import command

pytest.register_assert_rewrite("media")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def encode(capfd, monkeypatch):
    """Runs the command in this process, which is quicker, and returns what it has printed."""
    monkeypatch.setattr(command, "stop_on_signals", threading.Event)

    def run(*arguments, status=0):
        capfd.readouterr()
        words = ["--set=speed-preset=superfast", *map(str, arguments)]
        returned = command.run("cudah264", command.parse_arguments("cudah264", words))
        printed = capfd.readouterr()
        assert returned == status, printed.err
        return printed

    return run


@pytest.fixture(scope="session")
def long_noise(tmp_path_factory):
    from media import NOISE, TONE, ffmpeg

    folder = tmp_path_factory.mktemp("noise")
    ffmpeg(f"{NOISE} {TONE} -t 1 -preset ultrafast -qp 30", folder / "second.mp4")
    ffmpeg("-stream_loop 600 -i", folder / "second.mp4", "-c", "copy", folder / "long.mp4")
    return folder / "long.mp4"
