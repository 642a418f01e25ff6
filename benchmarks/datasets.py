"""The public data sets that benchmarks read. They are kept beside the checkout, never in it."""

import csv
import json
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

DATA = Path(os.environ.get("BENCHMARK_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")

Labelled = tuple[str, str]
"""A query, and the name of the skill that it needs."""


@dataclass(frozen=True)
class RoutingSet:
    descriptions: dict[str, str]
    training: list[Labelled]
    test: list[Labelled]


def banking77(random: Random) -> RoutingSet:
    training, test = (_labelled(DATA / "banking77" / f"{part}.csv") for part in ("train", "test"))
    random.shuffle(training)
    return RoutingSet({name: name.replace("-", " ") for _, name in test}, training, random.sample(test, 1000))


def metatool(random: Random) -> RoutingSet:
    described = json.loads((DATA / "metatool" / "plugin_des.json").read_text(encoding="utf-8"))
    by_skill = defaultdict(list)
    for query, name in dict(_labelled(DATA / "metatool" / "all_clean_data.csv")).items():
        by_skill[name].append((query, name))
    for queries in by_skill.values():
        random.shuffle(queries)
    training = [each for queries in by_skill.values() for each in queries[5:45]]
    random.shuffle(training)
    test = [each for queries in by_skill.values() for each in queries[:5]]
    return RoutingSet({_skill_name(tool): text for tool, text in described.items()}, training, test)


def _labelled(path: Path) -> list[Labelled]:
    with path.open(encoding="utf-8", newline="") as file:
        return [(query, _skill_name(label)) for query, label in list(csv.reader(file))[1:]]


def _skill_name(label: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", label.lower()))


@dataclass(frozen=True)
class Turn:
    id: str
    text: str
    said_at: datetime


@dataclass(frozen=True)
class Conversation:
    name: str
    turns: list[Turn]
    questions: list[tuple[str, set[str]]]
    """Each with the ids of the turns that hold its answer."""


def locomo() -> list[Conversation]:
    return list(
        map(_conversation, json.loads((DATA / "locomo" / "locomo5.json").read_text(encoding="utf-8")))
    )


def _conversation(sample: dict[str, Any]) -> Conversation:
    chats, turns = sample["conversation"], []
    for name in (name for name in chats if re.fullmatch(r"session_\d+", name)):
        began = datetime.strptime(chats[f"{name}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for seconds, turn in enumerate(chats[name]):
            photo = f" [photo: {turn['blip_caption']}]" if "blip_caption" in turn else ""
            text = f"{turn['speaker']}: {turn['text']}{photo}"
            turns.append(Turn(turn["dia_id"], text, began + timedelta(seconds=seconds)))
    known = {turn.id for turn in turns}
    answerable = (
        (each["question"], known & set(each["evidence"])) for each in sample["qa"] if each["category"] != 5
    )
    return Conversation(sample["sample_id"], turns, [each for each in answerable if each[1]])
