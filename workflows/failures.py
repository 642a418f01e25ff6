"""Keeps users' text out of workflow history, which any operator may read."""

from dataclasses import replace

from temporalio.api.failure.v1 import Failure
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import DefaultFailureConverter, PayloadConverter
from temporalio.exceptions import ActivityError, ApplicationError, FailureError


class TextlessFailureConverter(DefaultFailureConverter):
    """An exception's message may quote a run, so history gets its type and where it was raised.

    An `ApplicationError` keeps its message: we write those ourselves, from ids and counts.
    """

    def to_failure(
        self, exception: BaseException, payload_converter: PayloadConverter, failure: Failure
    ) -> None:
        if not isinstance(exception, FailureError):
            name = type(exception).__name__
            textless = ApplicationError(name, type=name).with_traceback(exception.__traceback__)
            textless.__cause__ = exception.__cause__
            exception = textless
        super().to_failure(exception, payload_converter, failure)


DATA_CONVERTER = replace(pydantic_data_converter, failure_converter_class=TextlessFailureConverter)


def reason_for(error: BaseException) -> str:
    """Which activity failed, and how."""
    while not isinstance(error, ActivityError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, ActivityError) and isinstance(error.cause, FailureError):
        return f"{error.activity_type}: {error.cause.message}"
    return type(error).__name__
