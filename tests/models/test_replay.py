import inspect

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from models import replay
from models.inverse import InverseToneMapper
from models.tonemap.compact.backbone import CompactBackbone
from models.tonemap.mapper import Controls, ToneMapper

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
# A graph can neither wait for a value nor take one from the host.
UNRECORDABLE = {"_local_scalar_dense", "item", "is_nonzero", "nonzero", "lift_fresh"}


def both_jobs(device):
    tone_mapper, inverse = ToneMapper(CompactBackbone(device)), InverseToneMapper.load(device)

    @torch.inference_mode()
    def run(seed, size=(96, 64), **controls):
        noise = torch.randn(1, 3, 8, 12, generator=torch.Generator().manual_seed(seed))
        stops = torch.nn.functional.interpolate(noise, size[::-1], mode="bicubic")
        scene = (2 * stops - 3).exp2()[0].permute(1, 2, 0).contiguous().to(device)
        photo = scene.clamp(max=1)
        shown = tone_mapper(scene, size, Controls(**controls)).render(size)(scene, slice(None))
        light = inverse(photo, full_circle=True).gains.render(size)(photo, slice(None))
        return torch.stack([shown, light]).cpu()

    return run


def test_replayed_functions_do_nothing_that_a_graph_cannot_record():
    run, seen = both_jobs(torch.device("cpu")), set()
    wrapper = replay.replayed(print).__code__

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            frame = inspect.currentframe()
            while frame and frame.f_code is not wrapper:
                frame = frame.f_back
            if frame:
                seen.add(operation.overloadpacket.__name__)
            return operation(*args, **kwargs or {})

    run(0)
    with Watch():
        run(1)
    assert "conv2d" in seen
    assert not seen & UNRECORDABLE


@needs_cuda
def test_replays_follow_their_inputs_and_agree_with_the_cpu():
    on_gpu, on_cpu = (both_jobs(torch.device(name)) for name in ("cuda", "cpu"))
    for seed, detail in enumerate([1, 1, 0.5, 2]):
        ours, reference = on_gpu(seed, detail=detail), on_cpu(seed, detail=detail)
        assert ((ours - reference).abs() / (reference.abs() + 0.01)).mean() < 0.005


@needs_cuda
@torch.inference_mode()
def test_a_recording_keeps_its_constants_and_earlier_results():
    @replay.replayed
    def shifted(x):
        return x + replay.on_device((1, 2), x.device)

    results = [shifted(torch.full((2,), float(n), device="cuda")) for n in range(3)]
    for n in range(1000):
        replay.on_device((n, -n), results[0].device)
    results.append(shifted(torch.full((2,), 3.0, device="cuda")))
    assert torch.stack(results).tolist() == [[n + 1, n + 2] for n in range(4)]
