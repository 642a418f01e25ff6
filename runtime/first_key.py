"""The key that a first start makes, so that the service is never open and never locked out."""

import os
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from afterwit.home import KEY_FILE
from afterwit.models import ApiKeyIn, Permission
from afterwit.service.access import Caller, authenticate, create_key
from afterwit.service.core import Core
from afterwit.service.errors import UnauthenticatedError

LOCAL_TENANT = "local"


def ensure_first_key(core: Core, home: Path) -> str:
    """Gives the key in the home's key file, making a new one if that is absent or revoked."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = home / KEY_FILE
    with FileLock(path.with_suffix(".lock")):
        with suppress(FileNotFoundError, UnauthenticatedError):
            key = path.read_text().strip()
            authenticate(core, key)
            return key
        request = ApiKeyIn(name="first start", scopes=list(Permission))
        key = create_key(core, Caller(LOCAL_TENANT, "first-start"), request).key
        path.unlink(missing_ok=True)
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(key)
        return key
