"""The service's log: JSON lines, or plain ones at a terminal. Like workflow history, it holds no users' text."""

import logging
import sys
import time
import traceback
from typing import Any

import structlog
from structlog.typing import EventDict, ExcInfo
from temporalio import activity, workflow
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

logger = logging.getLogger("afterwit.steps")


def configure_logging(level: str) -> None:
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.processors.TimeStamper("iso", key="timestamp"),
                structlog.contextvars.merge_contextvars,
                _add_origin,
                structlog.processors.ExceptionRenderer(_without_messages),
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                renderer,
            ]
        )
    )
    # Libraries quote requests at their lower levels.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("afterwit").setLevel(level.upper())
    logging.captureWarnings(True)
    activity.logger.activity_info_on_message = workflow.logger.workflow_info_on_message = False


def _add_origin(_logger: object, _method: str, line: EventDict) -> EventDict:
    record = line["_record"]
    line.update(getattr(record, "fields", ()), level=record.levelname.lower(), logger=record.name)
    if step := getattr(record, "temporal_activity", None):
        line.update(
            workflow_id=step["workflow_id"], run_id=step["workflow_run_id"], step=step["activity_type"]
        )
    elif run := getattr(record, "temporal_workflow", None):
        line.update(workflow_id=run["workflow_id"], run_id=run["run_id"])
    return line


def _without_messages(exc_info: ExcInfo) -> str:
    """An exception's message may quote a run, so the log gets its type and where it was raised."""
    chain: list[BaseException] = []
    error: BaseException | None = exc_info[1]
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return "Caused by ".join(
        f"{type(each).__name__}, raised at:\n{''.join(traceback.format_tb(each.__traceback__))}"
        for each in chain
    ).rstrip()


class LoggedSteps(Interceptor):
    """Logs each finished activity, and names its workflow on whatever it logs. Temporal logs those that fail."""

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _LoggedStep(next)


class _LoggedStep(ActivityInboundInterceptor):
    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        step, started = activity.info(), time.perf_counter()
        with structlog.contextvars.bound_contextvars(
            workflow_id=step.workflow_id, run_id=step.workflow_run_id, step=step.activity_type
        ):
            result = await super().execute_activity(input)
            level = logging.DEBUG if step.workflow_type == "Upkeep" else logging.INFO  # It runs every minute.
            fields = {"attempt": step.attempt, "ms": round(1000 * (time.perf_counter() - started), 1)}
            logger.log(level, "Step done", extra={"fields": fields})
            return result
