import pytest

import simworld as sw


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
