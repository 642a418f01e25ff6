def curate() -> None:
    raise NotImplementedError


def evolve() -> None:
    raise NotImplementedError


def replay() -> None:
    raise NotImplementedError
