class RefusalError(Exception):
    """An operation that was not carried out. The message is for the caller, and says why."""


class BadRequestError(RefusalError):
    pass


class UnauthenticatedError(RefusalError):
    pass


class ForbiddenError(RefusalError):
    pass


class NotFoundError(RefusalError):
    pass


class ConflictError(RefusalError):
    pass


class TooLargeError(RefusalError):
    pass


class OverBudgetError(RefusalError):
    pass


class RateLimitedError(RefusalError):
    pass


class UnavailableError(RefusalError):
    pass
