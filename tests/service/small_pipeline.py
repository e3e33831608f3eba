"""A real worker, or a real `serve`, around a pipeline that needs no torch and can misbehave.

    python -m tests.service.small_pipeline process|worker|serve MODEL

The result is the input, repeated `steps` times, and the `layer` option names what happens first.
Its `look` is the input's identity, and at `quality` 100 each exposure holds the input too.
"""

import ctypes
import os
import signal
import sys
import time

from imaging.errors import ImageError
from imaging.picture import Encoded, Encoding
from pipeline.result import Exposure, Result
from runtime.logs import configure_logging, exit_if_misconfigured
from runtime.settings import load_settings

ERRORS = {
    "damaged": ImageError("The PNG file is damaged."),
    "memory": MemoryError(),
    "gpu-memory": RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB"),
    "bug": KeyError("/secret/path"),
    "spoil": RuntimeError("CUDA error: an illegal memory access was encountered"),
}


def encoded(data, options):
    return Encoded(data, f"image/{options.format}", 8, 8, Encoding("bt709", "srgb"))


class SmallPipeline:
    device = "cpu"

    def __init__(self, model):
        self.versions = {model: "small"}
        self.spoiled = False

    def warm_up(self):
        if self.spoiled:
            raise ERRORS["spoil"]

    def run(self, inputs, options, *, max_pixels, on_progress):
        act, _, seconds = (getattr(options, "layer", None) or "").partition(":")
        self.spoiled |= act == "spoil"
        self.warm_up()
        if act in ERRORS:
            raise ERRORS[act]
        if act == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if act == "hold-gil":
            ctypes.PyDLL(None).sleep(int(seconds))
        if act == "slow":
            steps = round(float(seconds) / 0.05)
            for step in range(steps):
                on_progress(step / steps)
                time.sleep(0.05)
        first, *others = (file.data for file in inputs)
        padding = first if options.quality == 100 else b""
        stack = [
            Exposure.of(encoded(name.encode() + padding, options), name=name, stops=stops)
            for name, stops in (("darker", -3), ("brighter", 2))
            if getattr(options, "stack", False)
        ]
        return Result.of(
            encoded(first * (getattr(options, "steps", None) or 1) + b"".join(others), options),
            model_version="small",
            used_gain_map=False,
            look=inputs[0].identity,
            stack=stack,
            seconds={"model": 0.02},
        )


def main(role, model, spare=None):
    settings = load_settings()
    configure_logging(settings)
    if role == "process":
        from worker.consumer import work

        return work(SmallPipeline(model), model, settings, spare=bool(spare))
    from cli.serving import run_service, run_worker

    run = run_service if role == "serve" else run_worker
    return run(settings, [sys.executable, "-m", __spec__.name, "process", model])


if __name__ == "__main__":
    with exit_if_misconfigured():
        sys.exit(main(*sys.argv[1:]))
