import json

import pytest
from typer.testing import CliRunner

from afterwit.runtime.cli import app


class Cli:
    def __init__(self, **environment):
        self.environment = environment

    def run(self, *arguments):
        return CliRunner().invoke(
            app, list(map(str, arguments)), env=self.environment, catch_exceptions=False
        )

    def output(self, *arguments):
        result = self.run(*arguments)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    def json(self, *arguments):
        return json.loads(self.output(*arguments, "--json"))

    def failure(self, *arguments):
        """The one line that a failed command printed."""
        result = self.run(*arguments)
        assert (result.exit_code, result.stdout) == (1, "")
        [line] = result.stderr.splitlines()
        return line

    def with_key(self, key):
        return Cli(**self.environment | {"AFTERWIT_API_KEY": key})


@pytest.fixture
def cli(server, tenant, tmp_path):
    return Cli(AFTERWIT_HOME=str(tmp_path), AFTERWIT_URL=server.url, AFTERWIT_API_KEY=tenant.key)


@pytest.fixture
def offline_cli(tmp_path, unused_tcp_port):
    return Cli(AFTERWIT_HOME=str(tmp_path), AFTERWIT_URL=f"http://127.0.0.1:{unused_tcp_port}")
