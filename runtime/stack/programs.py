"""The programs that the local stack runs, installed once into the cache."""

import logging
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from afterwit.runtime.stack.errors import StackError, explaining_os_errors
from afterwit.runtime.stack.process import child_process

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Programs:
    title: str
    folder: str  # Rename it when `specs` change, or existing caches keep what they have.
    specs: tuple[str, ...]

    def installed_in(self, cache: Path) -> Path:
        """The folder of the executables, which are downloaded first if the cache lacks them."""
        prefix = cache.absolute() / self.folder
        with explaining_os_errors(f"Cannot install {self.title} in {cache} (AFTERWIT_CACHE)"):
            if not prefix.exists():
                cache.mkdir(parents=True, exist_ok=True)
                with FileLock(f"{prefix}.lock"):
                    if not prefix.exists():
                        self._install(prefix)
        return prefix / "bin"

    def _install(self, prefix: Path) -> None:
        logger.info("Installing %s from conda-forge into %s (first start only)", self.title, prefix)
        work = Path(f"{prefix}.partial")
        shutil.rmtree(work, ignore_errors=True)
        # A process of its own can be interrupted, has its own event loop and gives its memory back.
        script = Path(__file__).with_name("conda_install.py")
        with child_process(
            [sys.executable, "-P", script, work, prefix, *self.specs],
            stderr=subprocess.PIPE,
            umask=0o022,  # Under root, another user runs Postgres.
        ) as installer:
            _, reason = installer.communicate()
        shutil.rmtree(work, ignore_errors=True)
        if not prefix.exists():
            raise StackError(
                f"Could not install {self.title} from conda-forge. The first start needs the network; "
                f"later ones do not.\n{reason.decode(errors='replace').strip()}"
            )
