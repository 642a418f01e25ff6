"""Node.js for the tests, installed once from conda-forge into Afterwit's cache."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from afterwit.runtime.settings import Settings
from afterwit.runtime.stack.programs import Programs

REPOSITORY = Path(__file__).parents[2]
NODE_24 = "24.16.0"
NODE_20 = "20.20.2"

_QUIET = {
    "DO_NOT_TRACK": "1",
    "NO_COLOR": "1",
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_package_lock": "false",
    "npm_config_update_notifier": "false",
}


@dataclass(frozen=True)
class Node:
    bin: Path

    @classmethod
    def installed(cls, version):
        programs = Programs(f"Node.js {version}", f"node-{version}", (f"nodejs =={version}",))
        return cls(programs.installed_in(Settings().cache))

    def environment(self, **extra):
        """This process's variables, with this Node first on the path."""
        return os.environ | _QUIET | {"PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}"} | extra

    def run(self, *command, cwd=None, check=True, **environment):
        """Runs a command such as `node` or `npm` to its end. With `check`, it must succeed."""
        done = subprocess.run(
            command,
            cwd=cwd,
            env=self.environment(**environment),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        assert not (check and done.returncode), f"{command} failed:\n{done.stdout}\n{done.stderr}"
        return done

    def install_copy(self, source, folder, *packages):
        """Copies an npm project to `folder` and installs its dependencies there, and `packages` too."""
        shutil.copytree(
            source, folder, ignore=shutil.ignore_patterns("node_modules", "dist"), dirs_exist_ok=True
        )
        self.run("npm", "install", "--prefer-offline", "--ignore-scripts", "--no-save", *packages, cwd=folder)
        return folder
