def audit() -> None:
    raise NotImplementedError


def webhooks() -> None:
    raise NotImplementedError
