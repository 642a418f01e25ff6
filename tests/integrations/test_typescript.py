"""The TypeScript client as it is packed. Its behaviour is stated in integrations/typescript/test."""

import json
import re
import shutil
from importlib.metadata import version

import pytest

from afterwit.runtime.settings import Settings
from afterwit.runtime.stack.programs import Programs
from tests.integrations.node import NODE_20, NODE_24, REPOSITORY, Node

SUITE = ("./client.test.js", "./turn.test.js")


@pytest.fixture(scope="module")
def user_project(node, client_project, client_tarball, tmp_path_factory):
    folder = tmp_path_factory.mktemp("user-project")
    (folder / "package.json").write_text('{"type": "module"}')
    node.run("npm", "install", "--offline", client_tarball, cwd=folder)
    for script in (client_project / "test").glob("*.js"):
        shutil.copy(script, folder)
    return folder


@pytest.fixture
def access(server, tenant):
    return {"AFTERWIT_URL": server.url, "AFTERWIT_API_KEY": tenant.key}


@pytest.fixture
def openapi(tenant):
    return tenant.get("/openapi.json")


@pytest.fixture
def type_errors(node, client_project, tmp_path):
    def against(schema):
        shutil.copy(client_project / "afterwit.ts", tmp_path)
        folder = shutil.copytree(client_project / "test", tmp_path / "test")
        (folder / "openapi.json").write_text(json.dumps(schema))
        generate = ("openapi-typescript", folder / "openapi.json", "--default-non-nullable=false")
        node.run("npx", "--no", "--", *generate, "--output", folder / "openapi.ts", cwd=client_project)
        return compiler_errors(node, client_project, folder / "schema.ts")

    return against


def compiler_errors(node, client_project, file):
    """The lines of `file` that do not compile."""
    options = ("--strict", "--noEmit", "--skipLibCheck", "--module", "nodenext")
    compiled = node.run(
        client_project / "node_modules/.bin/tsc", *options, file.name, cwd=file.parent, check=False
    )
    numbers = re.findall(rf"^{file.name}\((\d+),", compiled.stdout, re.MULTILINE)
    assert numbers or not compiled.returncode, compiled.stdout + compiled.stderr
    return [file.read_text().splitlines()[int(number) - 1] for number in numbers]


@pytest.mark.parametrize("release", [NODE_20, NODE_24])
def test_the_packed_client_passes_its_tests_on_node(release, user_project, access):
    report = Node.installed(release).run(
        "node", "--test", "--test-reporter=tap", *SUITE, cwd=user_project, **access
    )
    assert re.search(r"^# pass [1-9]\d", report.stdout, re.MULTILINE)


@pytest.mark.full
@pytest.mark.parametrize(
    ("runtime", "release", "options"),
    [
        ("bun", "1.3.11", ["--timeout=60000"]),
        ("deno", "2.8.0", ["--no-check", "--allow-env", "--allow-net=127.0.0.1"]),
    ],
)
def test_the_packed_client_passes_its_tests_on_other_runtimes(
    runtime, release, options, node, user_project, access
):
    programs = Programs(runtime, f"{runtime}-{release}", (f"{runtime} =={release}",))
    executable = programs.installed_in(Settings().cache) / runtime
    for file in SUITE:
        report = node.run(
            executable, "test", *options, file, cwd=user_project, DENO_NO_UPDATE_CHECK="1", **access
        )
        assert re.search(r"[1-9]\d* pass", report.stdout + report.stderr)


def test_a_script_that_dies_of_its_runs_error_has_recorded_it(node, user_project, access, tenant):
    script = """
        import { learningTurn } from "afterwit";
        import { client } from "./support.js";
        const options = { scope: { agent_id: "default" }, task: "Deploy", sessionId: "script" };
        await learningTurn(client, options, () => { throw new Error("No such region"); });
    """
    ended = node.run("node", "--input-type=module", "--eval", script, cwd=user_project, check=False, **access)
    assert ended.returncode == 1
    latest = tenant.get("/v1/episodes/latest", session_id="script")
    assert tenant.episode(latest["episode_id"])["error"] == "Error: No such region"


def test_the_package_has_types_no_dependencies_and_the_servers_version(node, client_project, user_project):
    manifest = json.loads((user_project / "node_modules/afterwit/package.json").read_text())
    assert manifest["version"] == version("afterwit")
    assert "dependencies" not in manifest

    wrong = 'client.remember({ agent_id: "a" }, "Likes tea.", "note");'
    lines = ['import type { GatewayClient } from "afterwit";', "declare const client: GatewayClient;", wrong]
    (user_project / "use.ts").write_text("\n".join(lines))
    assert compiler_errors(node, client_project, user_project / "use.ts") == [wrong]


def test_the_client_and_the_examples_pass_the_linter(node, client_project):
    folders = ("integrations/typescript", "examples/typescript")
    biome = client_project / "node_modules/.bin/biome"
    for folder in folders:
        report = node.run(biome, "check", "--error-on-warnings", cwd=REPOSITORY / folder)
        assert re.search(r"Checked [1-9]", report.stderr)


def test_the_types_match_the_openapi_schema(type_errors, openapi):
    assert type_errors(openapi) == []


def test_each_kind_of_drift_from_the_schema_is_noticed(type_errors, openapi):
    models = openapi["components"]["schemas"]
    models["BulletRef"]["properties"]["added"] = {"type": "string"}
    models["Outcome"]["enum"].append("abandoned")
    models["AskOut"]["properties"]["answer"] = {"type": "integer"}
    models["MemoryIn"]["required"].append("replaces")
    del models["FeedbackIn"]["properties"]["correction"]

    failed = {re.search(r"const (\w+)", line)[1] for line in type_errors(openapi)}
    assert failed == {"recallReply", "episodeFields", "askReply", "memoryRequest", "feedbackRequest"}


def test_the_example_in_the_docs_is_the_tested_file():
    example = (REPOSITORY / "examples/typescript/vercel-ai.ts").read_text()
    assert f"```ts\n{example}```" in (REPOSITORY / "docs/typescript.md").read_text()
