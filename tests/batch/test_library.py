"""Which files a batch finds, and the names that their outputs get."""

from pathlib import Path

import pytest

from cudah264_batch.library import BatchError, find_videos, open_output_folder, written_whole


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def run(*inputs, output="out"):
    """Each input's output, which then exists."""
    with open_output_folder(Path(output)) as folder:
        jobs = folder.plan(find_videos(map(Path, inputs)).videos)
    touch(*(job.output for job in jobs))
    here = Path.cwd()
    return {str(job.source.relative_to(here)): str(job.output.relative_to(here)) for job in jobs}


def test_folders_give_their_videos_once_and_keep_their_shape():
    touch("in/a.MOV", "in/deep/b.mkv", "in/notes.txt", "in/._a.MOV", "in/.trash/c.mp4", "odd.bin")
    Path("in/same.mov").symlink_to("a.MOV")
    Path("in/loop").symlink_to(".")
    assert run("in", "in/a.MOV", "odd.bin") == {
        "in/a.MOV": "out/a.mp4",
        "in/deep/b.mkv": "out/deep/b.mp4",
        "odd.bin": "out/odd.mp4",
    }
    assert find_videos([Path("in")]).ignored == [Path.cwd() / "in/notes.txt"]


def test_what_cannot_be_read_is_named():
    touch("in/a.mp4")
    Path("in/dangling.mp4").symlink_to("nowhere")
    Path("in/loop.mp4").symlink_to("loop.mp4")
    found = find_videos([Path("in"), Path("absent")])
    assert {path.name for path in found.unreadable} == {"dangling.mp4", "loop.mp4", "absent"}
    assert "No such file" in found.unreadable[Path.cwd() / "absent"]


def test_inputs_never_share_an_output():
    long = "é" * 125
    names = ["a/x.mov", "a/x.mkv", "a/X.avi", "a/x-2.ts", "b/x.mov", "b/y.mov", "b/y.mp4/z.mov"]
    touch(*names, f"b/{long}1.ts", f"b/{long}2.ts")
    outputs = run("a", "b")
    assert len({name.casefold() for name in outputs.values()}) == len(names) + 2
    assert all(Path(name).is_file() for name in outputs.values())


def test_a_name_stays_its_inputs_whatever_comes_later():
    touch("b/x.mov", "a/x.mov", "a/x.mp4/y.mov")
    assert run("b") == {"b/x.mov": "out/x.mp4"}
    Path("out/x.mp4").unlink()
    assert run("a") == {"a/x.mov": "out/x-2.mp4", "a/x.mp4/y.mov": "out/y.mp4"}
    assert run("a", "b")["b/x.mov"] == "out/x.mp4"


@pytest.mark.parametrize("output", ["in", "in/out"])
def test_no_input_is_overwritten_and_no_output_is_encoded_again(output):
    touch("in/x.mp4")
    first = run("in", output=output)
    assert first["in/x.mp4"] != "in/x.mp4"
    assert run("in", output=output) == first


def test_a_file_appears_whole_or_not_at_all():
    with open_output_folder(Path("out")) as folder:
        with pytest.raises(EOFError), written_whole(Path("out/a"), folder.partials) as partial:
            partial.write_text("half")
            raise EOFError
        with written_whole(Path("out/new/b"), folder.partials) as partial:
            partial.write_text("whole")
            assert not Path("out/new/b").exists()
        assert not any(folder.partials.iterdir())
    assert not Path("out/a").exists()
    assert Path("out/new/b").read_text() == "whole"


def test_a_second_run_at_once_and_a_damaged_record_are_refused():
    touch("x.mov")
    with open_output_folder(Path("out")), pytest.raises(BatchError, match="another run"):
        run("x.mov")
    Path("out/.cudah264-batch/names.json").write_text("[")
    with pytest.raises(BatchError, match="damaged"):
        run("x.mov")


def test_a_folder_that_version_1_0_wrote_keeps_its_names():
    touch("in/a.mkv", "in/a.mov", "in/a.avi", "in/deep/é.avi", "out/a.mp4", "out/.cudah264-batch/lock")
    ledger = '{"@/in/a.mov": "a.mp4", "@/in/a.mkv": "a-2.mp4", "@/in/deep/\\u00e9.avi": "deep/\\u00e9.mp4"}'
    Path("out/.cudah264-batch/names.json").write_text(ledger.replace("@", str(Path.cwd())))
    assert run("in") == {
        "in/a.mov": "out/a.mp4",
        "in/a.mkv": "out/a-2.mp4",
        "in/a.avi": "out/a-3.mp4",
        "in/deep/é.avi": "out/deep/é.mp4",
    }
