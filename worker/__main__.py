"""One worker process, as the supervisor starts it: python -m worker MODEL [--spare]."""

import sys
from typing import cast

from pipeline.catalogue import ModelName
from runtime.logs import configure_logging, exit_if_misconfigured
from runtime.memory import loading_for_life
from runtime.settings import Settings, SetupError, load_settings
from worker.consumer import work
from worker.runner import Engine


def load_pipeline(model: ModelName, settings: Settings) -> Engine:
    try:
        from models.errors import DeviceError, WeightsError
        from pipeline.core import Pipeline
    except ModuleNotFoundError as error:
        raise SetupError(f"A worker needs all of Dodgeburn's dependencies: {error}.") from error
    try:
        return Pipeline.load(
            model, settings.sd15_source, exact=settings.sd15_exact, device=settings.device
        )
    except (WeightsError, DeviceError) as error:
        raise SetupError(str(error)) from error


def main() -> None:
    with exit_if_misconfigured():
        settings = load_settings()
        configure_logging(settings)
        model = cast(ModelName, sys.argv[1])
        with loading_for_life():
            pipeline = load_pipeline(model, settings)
        work(pipeline, model, settings, spare="--spare" in sys.argv)


if __name__ == "__main__":
    main()
