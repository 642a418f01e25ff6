def insights() -> None:
    raise NotImplementedError


def export() -> None:
    raise NotImplementedError
