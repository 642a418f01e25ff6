"""The package works outside the checkout, in an environment that has nothing but what it declares."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import httpx
import pytest

from tests.server import Server, eventually, free_port

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

REPOSITORY = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
UV = os.environ.get("UV", "uv")
FACT = "The staging database is read-only"


def run(*command, **options):
    ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def source_files(*folders):
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", *folders, cwd=REPOSITORY)
    return [Path(name) for name in listed.splitlines() if (REPOSITORY / name).is_file()]


def wheel(source):
    run(UV, "build", "--wheel", "--out-dir", source.parent, source)
    [built] = source.parent.glob("*.whl")
    return built


def git_url(source):
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    run("git", *author, "commit", "--message", "Release", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.fixture(scope="module", params=[wheel, git_url])
def venv(request, tmp_path_factory):
    """Installed from a copy of the working tree, which is then deleted so that nothing can lean on it."""
    folder = tmp_path_factory.mktemp("installed")
    source, venv = folder / "source", folder / "venv"
    for file in source_files():
        (source / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / file, source / file)
    run(UV, "venv", "--python", sys.executable, venv, cwd=folder)
    run(UV, "pip", "install", "--python", venv, request.param(source), cwd=folder)
    shutil.rmtree(source)
    return venv


@pytest.fixture(scope="module")
def elsewhere(venv):
    """A home of its own for each install."""
    with tempfile.TemporaryDirectory(prefix="afterwit-") as home:
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        yield {"cwd": home, "env": environment | {"AFTERWIT_HOME": home, "COLUMNS": "200"}}


@pytest.fixture(scope="module")
def server(venv, elsewhere):
    port, home = free_port(), Path(elsewhere["cwd"])
    command, log = [venv / "bin/afterwit", "serve", "--port", str(port)], home / "serve.log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, **elsewhere) as process,
    ):
        try:
            server = Server(f"http://127.0.0.1:{port}", home, process, log)
            eventually(lambda: server.is_ready() and "Afterwit is ready" in log.read_text())
            yield server
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(60)


def test_every_file_of_the_package_is_installed_and_no_development_tool(venv):
    [packages] = venv.glob("lib/*/site-packages")
    expected = [
        packages.joinpath(*package.split("."), file.relative_to(folder))
        for package, folder in PYPROJECT["tool"]["setuptools"]["package-dir"].items()
        for file in source_files(folder)
    ]

    assert packages / "afterwit/store/migrations/versions/initial.py" in expected
    assert [file for file in expected if not file.is_file()] == []
    assert not (packages / "pytest").exists()


def test_the_demo_learns(venv, elsewhere):
    assert "After: 6 of 6 replies pass" in run(venv / "bin/afterwit", "demo", **elsewhere)


def test_the_service_has_the_right_version_and_recalls_what_it_remembered(venv, elsewhere, server):
    afterwit, version = venv / "bin/afterwit", PYPROJECT["project"]["version"]

    run(afterwit, "remember", FACT, **elsewhere)

    assert FACT in run(afterwit, "recall", "Can I write to the staging database?", **elsewhere)
    assert run(afterwit, "--version", **elsewhere) == f"afterwit {version}\n"
    assert httpx.get(f"{server.url}/openapi.json").json()["info"]["version"] == version


def test_the_console_has_its_pages_and_stylesheet(server):
    assert "Sign in" in httpx.get(f"{server.url}/console/sign-in").raise_for_status().text
    stylesheet = httpx.get(f"{server.url}/console/console.css").raise_for_status()
    assert stylesheet.content == (REPOSITORY / "api/console/static/console.css").read_bytes()
