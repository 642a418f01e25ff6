"""A script: `conda_install.py WORK PREFIX SPEC...` installs conda-forge packages as `PREFIX`, atomically."""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(work: Path, prefix: Path, specs: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=work / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        target_prefix=work / "prefix",
        alternative_target_prefix=prefix,
        cache_dir=work / "packages",
        show_progress=False,
    )
    (work / "prefix").rename(prefix)


if __name__ == "__main__":
    work, prefix, *specs = sys.argv[1:]
    try:
        asyncio.run(install(Path(work), Path(prefix), specs))
    except Exception as error:  # rattler's errors share no base class.
        sys.exit(f"{type(error).__name__}: {error}")
