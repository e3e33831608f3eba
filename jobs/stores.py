"""Chooses the store that the settings name."""

from jobs.store import FolderStore, Store
from runtime.settings import Settings, SetupError, variable


def open_store(settings: Settings) -> Store:
    try:
        if not settings.s3_url:
            return FolderStore(settings)
        from jobs.s3 import S3Store

        return S3Store(settings)
    except ModuleNotFoundError as error:
        raise SetupError(f"{variable('s3_url')} needs the extra dodgeburn[s3].") from error
    except OSError as error:
        raise SetupError(f"Cannot use the data folder ({variable('data_dir')}): {error}") from error
