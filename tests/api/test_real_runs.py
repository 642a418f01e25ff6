"""Learning from 200 runs of GPT-4o on the airline tasks of tau-bench (Sierra, MIT licence)."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.public_data import public_data

QUERY = "I want to change my flight and pay with my gift card"


@pytest.fixture(scope="module")
def runs_file():
    return public_data("tau-bench-airline/gpt-4o-airline.jsonl")


@pytest.fixture(scope="module")
def airline(server, runs_file):
    tenant = server.new_tenant()
    subprocess.run(
        [sys.executable, "-P", "-m", "afterwit.runtime", "import", runs_file, "--agent", "default", "--wait"],
        env=os.environ | {"AFTERWIT_URL": server.url, "AFTERWIT_API_KEY": tenant.key},
        check=True,
    )
    with tenant.http:
        yield tenant


def test_every_run_is_learned_from(airline):
    runtime = airline.runtime()

    assert (runtime["mode"], runtime["learned"], runtime["set_aside"]) == ("caught_up", 200, 0)


def test_a_recall_gives_short_lessons_about_the_errors_that_such_tasks_hit(airline):
    rules = [rule["content"] for skill in airline.recall(QUERY)["skills"] for rule in skill["bullets"]]

    assert any("gift card balance is not enough" in rule for rule in rules)
    assert max(map(len, rules)) < 300


def test_each_rule_quotes_an_error_that_its_source_runs_hit(airline):
    rules = [rule for skill in airline.get("/v1/skills") for rule in skill["bullets"]]

    assert rules
    for rule in rules:
        tool, quoted = re.match(r'`(\w+)` can fail with "(.*)"\.', rule["content"]).groups()
        error = re.compile(".+".join(map(re.escape, re.split(r"<\w+>", quoted))))
        assert len(rule["sources"]) > 1
        for episode in map(airline.episode, rule["sources"]):
            calls = [call for call in episode["tool_calls"] if call["name"] == tool]
            assert any(error.search(call["error"] or call["result"]) for call in calls), rule["content"]


def test_nothing_learned_names_a_customer_or_repeats_the_system_prompt(airline, runs_file):
    text = runs_file.read_text()
    names = {name.lower() for name in re.findall(r'(?:first|last)_name\\": ?\\"(\w+)', text)}
    ids = {each.lower() for each in re.findall(r'(?:user|reservation|payment)_id\\": ?\\"(\w+)', text)}
    prompt = json.loads(text.splitlines()[0])["traj"][0]["content"]
    documents = [
        airline.http.get(f"/v1/skills/{each['id']}/SKILL.md").text for each in airline.get("/v1/skills")
    ]
    learned = "\n".join((*documents, *airline.memories()))

    assert min(len(names), len(ids)) > 20
    assert set(words(learned)) & (names | ids) == set()
    assert phrases(learned) & phrases(prompt) == set()


def words(text):
    return re.findall(r"\w+", text.lower())


def phrases(text, length=6):
    found = words(text)
    return {tuple(found[start : start + length]) for start in range(len(found) - length + 1)}
