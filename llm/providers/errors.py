class ModelError(Exception):
    """`reason` reaches workflow history and callers, so it never quotes a prompt, a reply or an error body."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class ModelUnavailableError(ModelError):
    """The provider or the account is at fault: any request would have failed."""

    def __init__(self, reason: str, *, retry_after: float | None = None, transient: bool = False) -> None:
        super().__init__(reason)
        self.retry_after = retry_after
        self.transient = transient


class ModelTimeoutError(ModelUnavailableError):
    def __init__(self, reason: str = "the model did not answer in time") -> None:
        super().__init__(reason)


class BadReplyError(ModelError):
    """This request is at fault: another may succeed."""


class TooLongError(BadReplyError):
    """The prompt did not fit, or the reply was cut off. Asking for less may succeed."""


class SchemaEnforcementError(BadReplyError):
    """The provider discarded its own output, and asks for the request to be sent again."""


UNREACHABLE = "the provider could not be reached"
CONTEXT_EXCEEDED = "the request exceeds the model's context"
CUT_OFF = "the reply was cut off"
REFUSED = "the model refused to answer"
UNFINISHED = "the model stopped without an answer"
NOT_A_REPLY = "the provider's response is not a model's reply"
