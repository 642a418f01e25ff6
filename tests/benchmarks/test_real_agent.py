from contextlib import closing

from afterwit.llm.providers import OpenAICompatibleProvider
from benchmarks.real_agent import Desk, Pasting, help_desk
from tests.scripted_model import API_KEY, ScriptedModel


def test_a_model_that_repeats_its_instructions_passes_only_once_it_has_been_told_the_rules():
    with (
        ScriptedModel(lambda request: {"reply": request.system}) as model,
        closing(OpenAICompatibleProvider(f"{model.url}/v1", "local", API_KEY)) as provider,
    ):
        desk = Desk(provider, 1000, help_desk())
        untaught, taught = desk.examine(Pasting()), desk.examine(desk.train(Pasting()))

    assert [run.rules_kept for run in untaught] == [0] * 16
    assert [run.report for run in taught] == [""] * 16
    assert [run.task for run in taught] == [run.task for run in untaught]
    assert taught[0].prompt_tokens > untaught[0].prompt_tokens
