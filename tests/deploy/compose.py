"""The compose file as Docker's own program reads it. That takes no Docker engine."""

import json
import os
import secrets
import shutil
import subprocess
from pathlib import Path

from dotenv import dotenv_values

from afterwit.runtime.settings import Settings
from afterwit.runtime.stack.programs import Programs

REPOSITORY = Path(__file__).parents[2]
PROGRAMS = Programs("Docker Compose", "docker-compose-5", ("docker-compose 5.*",))
SECRETS = {name: secrets.token_hex(24) for name in dotenv_values(REPOSITORY / ".env.example")}
"""A value for each that the example leaves to the operator."""


def read_compose(folder, **variables):
    """From a copy in `folder`, away from a developer's own `.env`."""
    shutil.copy(REPOSITORY / "docker-compose.yml", folder)
    shutil.copy(REPOSITORY / ".env.example", folder / ".env")
    program = PROGRAMS.installed_in(Settings().cache) / "docker-compose"
    done = subprocess.run(
        [program, "config", "--format=json"],
        cwd=folder,
        env={"PATH": os.defpath, "HOME": str(folder)} | variables,
        capture_output=True,
        text=True,
    )
    if done.returncode or done.stderr:
        raise ValueError(done.stderr)
    return json.loads(done.stdout)["services"]


def mounted_file(service, path):
    """The repository's file that a container sees at `path`."""
    [mount] = (each for each in service["volumes"] if Path(path).is_relative_to(each["target"]))
    source = Path(mount["source"], Path(path).relative_to(mount["target"]))
    return REPOSITORY / "deploy" / source.name
