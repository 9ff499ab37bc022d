import copy
import pickle
from typing import Annotated

import pydantic
import pytest
from helpers import write
from pydantic_core import PydanticCustomError

import simworld as sw
from simworld.core.config import Document, Spec
from simworld.plan.treatments import Committed


def never(value):
    raise PydanticCustomError("own_type", "No {what} will do", {"what": "value"})


class Strict(Spec):
    level: Annotated[int, pydantic.AfterValidator(never)]


class Outer(Spec):
    questions: tuple[sw.Question, ...]


BAD = [
    (
        lambda: sw.rules.DeGroot(own_weight=-1),
        "own_weight: input should be greater than or equal to 0, and is '-1'.",
        [(("own_weight",), "greater_than_equal")],
    ),
    (
        lambda: sw.Question(id="q", text="?", options=["A"]),
        "question 'q' needs at least two options, and has 1. For free text, leave `options` out.",
        [((), "value_error")],
    ),
    (
        lambda: sw.Question(id="q", text="?", option=["A", "B"]),
        "unknown key 'option'. Did you mean 'options'?",
        [((), "value_error")],
    ),
    (
        sw.Question,
        "id: this key is required. Add it.\ntext: this key is required. Add it.",
        [(("id",), "missing"), (("text",), "missing")],
    ),
    (
        lambda: sw.graphs.groups(1),
        "size: input should be greater than or equal to 2, and is '1'.",
        [(("size",), "greater_than_equal")],
    ),
    (
        lambda: Committed.checked(answer="Yes"),
        "say who is committed, with `share`, `where` or `ids`.",
        [((), "value_error")],
    ),
    (
        lambda: Outer(questions=[{"id": "q"}]),
        "questions[0].text: this key is required. Add it.",
        [(("questions", 0, "text"), "missing")],
    ),
    (lambda: Strict(level=1), "level: no value will do, and is '1'.", [(("level",), "own_type")]),
]


def through_dask(error):
    from distributed.core import clean_exception, error_message

    return clean_exception(error_message(error)["exception"].data)[1]


def pickled(error):
    return pickle.loads(pickle.dumps(error))


@pytest.mark.parametrize(("build", "message", "faults"), BAD)
@pytest.mark.parametrize(
    "carry",
    [lambda error: error, copy.copy, copy.deepcopy, pickled, pytest.param(through_dask, marks=pytest.mark.dask)],
)
def test_bad_arguments_raise_an_error_that_is_ours_and_pydantics(build, message, faults, carry):
    with pytest.raises(sw.InputError) as caught:
        build()
    caught.value.add_note("a note")
    error = carry(caught.value)
    assert all(isinstance(error, kind) for kind in (sw.InputError, pydantic.ValidationError, ValueError))
    assert str(error) == message
    assert [(fault["loc"], fault["type"]) for fault in error.errors()] == faults
    assert error.__notes__ == ["a note"]


def test_nested_settings_are_validated_once():
    seen = []

    class Inner(Spec):
        @pydantic.model_validator(mode="after")
        def count(self):
            seen.append(self)
            return self

    class Holder(Spec):
        inner: Inner

    Holder(inner={})
    assert len(seen) == 1


def test_a_nested_fault_in_a_file_names_its_line():
    path = write("outer.yaml", "questions:\n- id: q\n  text: Why\n  max_choices: 0\n")
    with pytest.raises(sw.InputError) as caught:
        Document(path).parse(Outer)
    assert str(caught.value) == (
        "outer.yaml, line 4, questions[0].max_choices: input should be greater than or equal to 1, and is '0'."
    )


def test_a_fault_of_a_question_in_a_survey_file_is_placed_at_its_entry():
    path = write("survey.yaml", "questions:\n- id: q\n  text: Why\n  max_choices: 0\n")
    with pytest.raises(sw.InputError) as caught:
        sw.read_survey(path)
    assert str(caught.value) == (
        "survey.yaml, line 2, questions[0]: max_choices: input should be greater than or equal to 1, and is '0'."
    )
