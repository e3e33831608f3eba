"""One worker process, as the supervisor starts it: python -m worker MODEL."""

import sys
from typing import cast

from jobs.logs import configure_logging, exit_if_misconfigured
from jobs.options import Model
from jobs.settings import Settings, SetupError, load_settings
from worker.consumer import work
from worker.memory import loading_for_life
from worker.runner import Engine


def load_pipeline(model: Model, settings: Settings) -> Engine:
    try:
        from models.errors import WeightsError
        from worker.pipeline import Pipeline
    except ModuleNotFoundError as error:
        raise SetupError(f"A worker needs the extra dodgeburn[worker]: {error}.") from error
    try:
        source = settings.sd15_source if model == "sd15" else None
        return Pipeline.load(model, source, exact=settings.sd15_exact)
    except WeightsError as error:
        raise SetupError(str(error)) from error


def main() -> None:
    with exit_if_misconfigured():
        settings = load_settings()
        configure_logging(settings)
        model = cast(Model, sys.argv[1])
        with loading_for_life():
            pipeline = load_pipeline(model, settings)
        work(pipeline, model, settings)


if __name__ == "__main__":
    main()
