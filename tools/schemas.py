"""Write the JSON Schemas of study and survey files, from the models that read them: python tools/schemas.py

A key's description is its entry in the model's docstring, or else in that of the model's twin in Python.
"""

import json
from pathlib import Path

from docstrings import described
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

import simworld as sw
from simworld.graphs.generators import GRAPH_SPECS, CustomGraph
from simworld.plan.arms import RULES, Arm, Deliberation
from simworld.study_file.spec import MindSpec, StudySpec
from simworld.survey.io.spec import QuestionSpec, SurveySpec

FOLDER = Path(__file__).parent.parent / "simworld" / "schemas"
SCALAR = {"type": ["string", "number", "boolean"]}  # a file's values are all read as text
TWINS = {
    StudySpec: (sw.World, sw.World.survey),
    MindSpec: (sw.Mind,),
    Deliberation: (sw.World.deliberate,),
    Arm: (sw.World.deliberate,),
    QuestionSpec: (sw.Question,),
}
SCALARS = {"type": "array", "items": SCALAR}


class AsTyped(GenerateJsonSchema):
    """With the short forms that validators turn into the full ones."""

    models = {}  # all that have been met, by name

    def field_title_should_be_set(self, schema):
        return False

    def model_schema(self, schema):
        self.models[schema["cls"].__name__] = schema["cls"]
        return super().model_schema(schema)

    def str_schema(self, schema):
        return dict(SCALAR)

    def default_schema(self, schema):
        found = super().default_schema(schema)
        default = {"default": found.pop("default", None)}
        return either(found, {"type": "null"}) | (default if default["default"] not in (None, [], {}, "") else {})

    def function_before_schema(self, schema):
        inner = self.generate_inner(schema["schema"])
        if schema["function"]["function"].__name__ == "_known_keys" or "enum" in inner:
            return inner
        if inner.get("type") == "array":
            return either(inner, inner["items"])
        return either(inner, SCALAR, SCALARS, *[{"type": "object"}] * (inner == SCALAR))


def either(*schemas):
    flat = [each for schema in schemas for each in (schema["anyOf"] if list(schema) == ["anyOf"] else [schema])]
    return {"anyOf": [each for n, each in enumerate(flat) if each not in flat[:n]]}


def ref(model):
    return {"$ref": f"#/$defs/{model.__name__}"}


def definitions(*models):
    return models_json_schema([(each, "validation") for each in models], schema_generator=AsTyped)[1]["$defs"]


def with_descriptions(found):
    """The models' own docstrings are for programmers, so only their keys are described."""
    for name, schema in found.items():
        model, texts = AsTyped.models[name], {}
        for source in (*TWINS.get(model, ()), model):
            texts |= described(source)
        schema.pop("description", None)
        for key, inner in schema["properties"].items():
            schema["properties"][key] = (inner | {"description": texts[key]}) if key in texts else inner
    return found


def study():
    kinds = {"graph": [each for each in GRAPH_SPECS if each is not CustomGraph], "rule": RULES}
    found = definitions(StudySpec, QuestionSpec, Arm, *kinds["graph"], *RULES)
    for key, models in kinds.items():
        names = [each.model_fields["kind"].default for each in models]
        for model, name in zip(models, names, strict=True):
            found[model.__name__]["properties"]["kind"] = {"const": name}
        found["Deliberation"]["properties"][key] = either({"enum": [*names, None]}, *map(ref, models))
        found["Arm"]["properties"][key] = {}  # an arm may set only a part
    for unused in ("GraphSpec", "Rule"):
        del found[unused]
    found["Arm"]["properties"]["like"] = SCALAR
    arms = {"type": "object", "additionalProperties": either(ref(Arm), {"type": "null"})}
    found["Deliberation"]["properties"]["arms"] = either(SCALAR, arms, {"type": "array", "items": either(SCALAR, arms)})
    question = either(SCALAR, ref(QuestionSpec))
    found["StudySpec"]["properties"]["questions"] = either(question, {"type": "array", "items": question})
    forms = found["StudySpec"]["properties"]["forms"]["anyOf"][0]
    forms["additionalProperties"] = either(forms["additionalProperties"], {"type": "null"})
    plugin = either(SCALAR, {"type": "object", "maxProperties": 1})
    found["StudySpec"]["properties"]["evaluate"] = either(plugin, {"type": "array", "items": plugin})
    found["MindSpec"]["properties"]["plugin"] = plugin
    return with_descriptions(found).pop("StudySpec") | {"title": "A simworld study file", "$defs": found}


def survey():
    found = definitions(SurveySpec)
    field = either(SCALAR, {"$ref": "#/$defs/FieldSpec"}, {"type": "null"})
    for key in ("profile", "extra"):
        found["SurveySpec"]["properties"][key] = either(SCALARS, {"type": "object", "additionalProperties": field})
    return with_descriptions(found).pop("SurveySpec") | {"title": "A simworld survey file", "$defs": found}


def texts():
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{make.__name__}.schema.json": json.dumps(dialect | make(), sort_keys=True) + "\n" for make in (study, survey)
    }


if __name__ == "__main__":
    for name, text in texts().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
