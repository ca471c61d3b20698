"""PyTorch, JAX and CuPy, where they are installed; their CUDA arrays, where there is a GPU."""

import io
import os

import numpy as np
import pytest
from movies import clip, decode_packets, shows, sound_of

import cudah264
from cudah264.session import Format, Picture, PixelFormat, Session

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

FRAMES = clip(8)
FLOATS = (FRAMES / 255).astype(np.float32)
needs_gpu = pytest.mark.skipif(not cudah264.count_gpus(), reason="no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
SLOW_CYCLES = 400_000_000  # A fifth of a second, which the encoder must wait for.


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def on_cpu(frames, **arguments):
    return cudah264.encode(frames, backend="cpu", **arguments)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", ["uint8", "float16", "bfloat16", "float32"])
def test_a_tensor_gives_the_bytes_of_the_same_numbers_in_numpy(torch, device, dtype):
    tensor = torch.from_numpy(FRAMES if dtype == "uint8" else FLOATS).to(getattr(torch, dtype))
    expected = on_cpu((tensor if dtype == "uint8" else tensor.float()).numpy())
    tensor = tensor.to(device)
    assert cudah264.encode(tensor) == expected
    assert cudah264.encode(tensor.permute(3, 0, 1, 2).contiguous(), layout="CTHW") == expected
    assert cudah264.encode(tensor.permute(3, 2, 1, 0).contiguous().permute(3, 2, 1, 0)) == expected
    assert cudah264.encode(torch.nn.functional.pad(tensor, (0, 0, 3, 2, 1, 0))[:, 1:, 3:-2]) == expected
    assert cudah264.encode(list(tensor)) == expected
    column = tensor[:, :, :1].expand(tensor.shape)
    assert cudah264.encode(column) == cudah264.encode(column.contiguous())


@pytest.mark.parametrize("device", DEVICES)
def test_a_boolean_tensor_is_black_and_white(torch, device):
    assert cudah264.encode(torch.from_numpy(FRAMES).to(device) > 127) == on_cpu(FRAMES // 128 * 255)


@pytest.mark.parametrize("device", DEVICES)
def test_tensors_that_require_grad_are_frames_and_sound(torch, device):
    frames = torch.tensor(FLOATS, device=device, requires_grad=True) * 1
    sound = torch.full((2, 4000), 0.25, device=device, dtype=torch.bfloat16, requires_grad=True)
    mp4 = cudah264.encode(frames, audio=sound, sample_rate=16000)
    assert shows(mp4, FRAMES)
    assert sound_of(mp4)[0][:, 2000] == pytest.approx(0.25, abs=0.02)
    with pytest.raises(ValueError, match="value_range"):
        cudah264.encode(frames * 255)


def test_data_loader_workers_encode(script, torch):
    script("""
        import torch
        from movies import clip
        clips = [torch.from_numpy(clip(seed=seed)) for seed in range(4)]
        expected = [cudah264.encode(one) for one in clips]
        loader = torch.utils.data.DataLoader(
            clips, None, num_workers=2, collate_fn=cudah264.encode, multiprocessing_context="fork"
        )
        assert list(loader) == expected
    """)


@pytest.mark.parametrize("device", DEVICES)
def test_jax_arrays_are_frames(device):
    jax = pytest.importorskip("jax")
    array = jax.device_put(FLOATS, jax.devices(device)[0])
    assert cudah264.encode(array * 1) == on_cpu(FLOATS)
    assert shows(cudah264.encode(array.astype("bfloat16"), audio=array.ravel(), sample_rate=48000), FRAMES)


@needs_gpu
def test_cupy_arrays_are_frames_with_any_strides_on_any_stream():
    cupy = pytest.importorskip("cupy")
    wait = cupy.RawKernel(
        f'extern "C" __global__ void wait() {{ auto t = clock64(); while (clock64() - t < {SLOW_CYCLES}); }}',
        "wait",
    )
    source = cupy.asarray(np.flip(FRAMES).copy())
    late = cupy.zeros_like(source)
    expected = on_cpu(FRAMES)
    assert cudah264.encode(source[::-1, ::-1, ::-1, ::-1]) == expected
    with cupy.cuda.Stream(non_blocking=True):
        wait((1,), (1,), ())
        late[:] = source
        assert cudah264.encode(late[::-1, ::-1, ::-1, ::-1]) == expected


@needs_gpu
@pytest.mark.parametrize("side_stream", [False, True])
@pytest.mark.parametrize("many", [False, True])
def test_a_tensor_is_read_after_its_stream_has_written_it(torch, side_stream, many):
    source = torch.from_numpy(FRAMES).cuda()
    expected, late = cudah264.encode(source), torch.zeros_like(source)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream() if side_stream else None):
        torch.cuda._sleep(SLOW_CYCLES)
        late.copy_(source)
        assert (cudah264.encode_many([late])[0] if many else cudah264.encode(late)) == expected


@needs_gpu
def test_a_tensor_may_be_overwritten_as_soon_as_a_call_returns(torch):
    source = torch.from_numpy(FRAMES).cuda()
    frame, file, packets = torch.empty_like(source[0]), io.BytesIO(), []
    encoder = cudah264.Encoder(64, 48, tune="high-quality")
    with cudah264.Writer(file) as writer:
        for one in source:
            writer.write(frame.copy_(one))
            frame.zero_()
            packets += encoder.encode(frame.copy_(one))
            frame.zero_()
    assert file.getvalue() == on_cpu(FRAMES)
    assert shows(decode_packets(packets + encoder.flush()), FRAMES)


@needs_gpu
def test_a_cuda_tensor_never_visits_the_host(torch):
    tensor = torch.from_numpy(FRAMES).cuda()
    with Session({"backend": "cuda"}) as session:
        session.open(Format(PixelFormat.RGB_PLANAR, 64, 48))
        session.send(Picture.from_arrays(tensor[0].unbind(2)))
        session.finish()
        assert (session.statistics().frames_from_gpu, session.statistics().frames_from_host) == (1, 0)
    with pytest.raises(ValueError, match="backend"):
        on_cpu(tensor)
    with pytest.raises(ValueError, match="cuda_device_id"):
        cudah264.encode(tensor, cuda_device_id=1)
    assert cudah264.encode(tensor.cpu().pin_memory()) == on_cpu(FRAMES)


@pytest.mark.skipif(cudah264.count_gpus() < 2, reason="fewer than two GPUs")
def test_a_tensor_is_encoded_on_its_own_device(torch):
    assert cudah264.encode(torch.from_numpy(FRAMES).to("cuda:1")) == on_cpu(FRAMES)
    assert torch.cuda.current_device() == 0


@needs_gpu
def test_clips_on_the_gpu_side_by_side_get_the_bytes_that_they_would_alone(torch):
    clips = [torch.from_numpy(clip(70, 320, 176, seed)).cuda() for seed in range(10)]
    assert cudah264.encode_many(clips) == [cudah264.encode(one) for one in clips]
