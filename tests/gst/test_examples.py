import re


def test_embed_halves_the_bitrate_and_forces_a_key_frame(shell, decoded_frames):
    frames = re.findall(r"frame \d+: (\d+) bytes(, key frame)?", shell("build/examples/embed out.h264"))
    assert decoded_frames("out.h264") == len(frames) == 120
    assert [index for index, (_, key) in enumerate(frames) if key] == [0, 105]

    def kbps(first):
        return sum(int(size) for size, _ in frames[first : first + 30]) * 8 / 1000

    assert 340 < kbps(15) < 460
    assert 170 < kbps(60) < 230


def test_a_client_that_joins_the_rtsp_server_late_gets_a_key_frame(shell, tmp_path):
    shell(
        """
        build/examples/rtsp-server >url & server=$!
        trap 'kill $server ${early-} ${late-}' EXIT
        until [[ -s url ]]; do kill -0 $server; sleep 0.1; done
        watch=(ffprobe -v error -analyzeduration 1 -fpsprobesize 0)
        watch+=(-show_entries frame=key_frame,width -of csv=p=0)
        : >early
        stdbuf -oL "${watch[@]}" "$(<url)" >early & early=$!
        # The first client brings a key frame too, after the frames that the server had made while it waited.
        until awk '/^1,320/ { run = 0 } /^0,320/ && ++run > 60 { found = 1 } END { exit !found }' early; do
          (($(grep -c ^1,320 early) <= 2)) || break
          kill -0 $early
          sleep 0.1
        done
        : >late
        stdbuf -oL "${watch[@]}" -rtsp_transport tcp "$(<url)" >late & late=$!
        until (($(grep -c ,320 late) >= 10)); do kill -0 $late; sleep 0.1; done
        """,
        networked=True,
    )
    early, late = (
        re.findall(r"^([01]),320", (tmp_path / name).read_text(), re.MULTILINE) for name in ("early", "late")
    )
    assert "0" * 61 in "".join(early), "the stream has periodic key frames, so joining proves nothing"
    assert len(late) >= 10
    assert late[0] == "1"


def test_the_rtp_receiver_recovers_from_each_loss_without_a_key_frame(shell, probe):
    log = shell("build/examples/rtp-recovery out.h264", networked=True)
    assert re.findall(r"^(loss|repaired)", log, re.MULTILINE) == ["loss", "repaired"] * 2
    types = probe("out.h264", "frame=pict_type")
    assert 40 < len(types) <= 80
    assert sum("I" in kind for kind in types) == 1


def test_frames_drawn_by_a_kernel_are_encoded_without_leaving_the_gpu(shell, decoded_frames):
    shell("ls build/examples/draw-on-gpu && nvidia-smi -L || exit 77")
    assert "device-frames=(guint64)120" in shell("build/examples/draw-on-gpu out.mp4")
    assert decoded_frames("out.mp4") == 120
