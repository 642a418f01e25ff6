"""A log's last turn may still be running. Stored in part, its key would shut out the whole."""

from datetime import UTC, datetime, timedelta

from afterwit.runtime.importing.entries import Remark

ABANDONED_AFTER = timedelta(days=1)
"""A turn that has been silent for so long without a reply was cut off, as by a crash."""


def silence_since(moment: datetime) -> timedelta:
    return datetime.now(UTC) - moment


def postponed(line: int) -> Remark:
    return Remark(line, "starts a turn that is not over; a later import will take it")
