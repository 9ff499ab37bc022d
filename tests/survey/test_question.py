import ast
from typing import get_args

import pytest
from helpers import ROOT

import simworld as sw
from simworld.survey.io.spec import QuestionSpec
from simworld.survey.question import QuestionSettings
from simworld.survey.question_types import TYPES, TypeName


@pytest.mark.parametrize(
    "settings",
    [
        {"options": ["Yes", "No"], "ask_if": {"vote": "No"}},
        {"options": ["Tea", "Milk"], "type": "multi", "skip_if": [{"age": {"min": 65}}, {"job": ["a", "b"]}]},
        {"type": "numeric", "bins": [[1, 2], [3]], "ask_if": {"vote": "No"}},
        {"ask_if": {"vote": "No"}},
    ],
)
def test_questions_and_items_can_be_keys_whatever_they_hold(settings):
    first, equal = (sw.Question(id="q", text="?", **settings) for _ in range(2))
    other = first.changed(ask_if={"vote": "Yes"})
    assert len({first, equal, other}) == 2
    assert len({*first.items(), *equal.items(), *other.items()}) == 2 * len(first.items())


def test_a_coherent_mind_answers_questions_with_skip_logic(toy):
    questions = [toy.questions["pet"], toy.questions["dogs"].changed(ask_if={"pet": "Dog"})]
    answers = sw.World(toy.people, sw.Mind(fit=toy, coherent=True)).survey(questions).answers().query("status == 'ok'")
    owners = answers.query("question_id == 'pet' and answer == 'Dog'")["persona_id"]
    assert set(answers.query("question_id == 'dogs'")["persona_id"]) == set(owners)


def test_a_file_takes_every_setting_of_a_question_but_the_bins_that_a_mind_makes():
    assert sw.Question.model_fields.keys() - QuestionSpec.model_fields.keys() == {"bins"}
    written = QuestionSpec(id="q", text="?", options=["A", "B"])
    assert written.question() == sw.Question(id="q", text="?", options=["A", "B"])


def is_type(node):
    return isinstance(node, ast.Attribute) and node.attr == "type"


def lines_that_test_a_type(source):
    """Where `.type` is compared with a type's name, looked for in a collection, or matched."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare) and any(map(is_type, [node.left, *node.comparators])):
            names = {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
            among = any(isinstance(each, ast.In | ast.NotIn) for each in node.ops)
            if names & TYPES.keys() or (among and not names):
                yield node.lineno
        elif isinstance(node, ast.Match) and is_type(node.subject):
            yield node.lineno


@pytest.mark.parametrize(
    ("source", "is_found"),
    [
        ("q.type == 'multi'", True),
        ("'open' != item.question.type", True),
        ("q.type in ('single', 'multi')", True),
        ("q.type not in CHOICES", True),
        ("match q.type:\n    case 'open': pass", True),
        ("q.type != other.type", False),
        ("device.type == 'cpu'", False),
    ],
)
def test_the_search_for_tests_of_a_type(source, is_found):
    assert bool(list(lines_that_test_a_type(source))) == is_found


def test_only_the_types_and_the_file_readers_test_a_types_name():
    survey = ROOT / "simworld" / "survey"
    exempt = {survey / "question_types.py", *(survey / "io").glob("*.py")}
    paths = set((ROOT / "simworld").rglob("*.py")) - exempt
    assert [f"{path}:{line}" for path in paths for line in lines_that_test_a_type(path.read_text("utf-8"))] == []


def test_every_type_has_its_class_and_its_description():
    assert set(get_args(TypeName)) == TYPES.keys()
    assert all(f"`{name}`" in sw.Question.__doc__ and f"`{name}`" in QuestionSpec.__doc__ for name in TYPES)


def test_the_typed_settings_are_the_fields():
    assert list(QuestionSettings.__annotations__) == list(sw.Question.model_fields)
