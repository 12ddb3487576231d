"""Runs the service under uvicorn. Workers are new processes, so the settings reach them through the environment."""

import copy
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import uvicorn
from pydantic import BaseModel
from uvicorn.config import LOGGING_CONFIG

from policyrun.serving.metrics import SHARED_FOLDER
from policyrun.serving.requests import Limits
from policyrun.serving.runner import Runner
from policyrun.serving.service import Service

_SETTINGS = "POLICYRUN_SETTINGS"
_LAST_REQUESTS = 30  # seconds that they get after a stop signal


class Settings(BaseModel):
    folder: Path
    log: Path | None = None
    log_columns: list[str] = []
    limits: Limits


def create_service() -> Service:
    settings = Settings.model_validate_json(os.environ[_SETTINGS])
    return Service(Runner(settings.folder, log=settings.log, log_columns=settings.log_columns), settings.limits)


def serve(settings: Settings, host: str, port: int, workers: int) -> None:
    os.environ[_SETTINGS] = settings.model_dump_json()
    logging = copy.deepcopy(LOGGING_CONFIG)
    logging["loggers"]["policyrun"] = {"handlers": ["default"], "level": "INFO", "propagate": False}
    with ExitStack() as cleanup:
        if workers > 1 and SHARED_FOLDER not in os.environ:
            os.environ[SHARED_FOLDER] = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="policyrun-"))
        uvicorn.run(
            f"{__name__}:create_service",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            lifespan="on",
            ws="none",
            log_config=logging,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_LAST_REQUESTS,
            timeout_worker_healthcheck=60,  # importing Torch can hold the GIL for seconds
        )
