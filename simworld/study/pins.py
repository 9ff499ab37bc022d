"""The methods and local models that a stored run began with, so that it goes on with those whatever is new."""

import copy
import datetime

from simworld.core.errors import InputError
from simworld.minds.backends.call_log import Json
from simworld.minds.base import BaseMind
from simworld.minds.forecast.forecaster import Forecaster
from simworld.minds.mind import Mind
from simworld.minds.settings import METHOD_VERSION
from simworld.store.reader import StoredRun

_PINNED = ("revision", "dtype", "today")


def pins_of(run: StoredRun, backend: Json | None) -> Json:
    """The settings that load the model of a stored back end again."""
    backend = backend or {}
    if "dtype" in backend:  # the first release told a local model the real date, and did not record it
        backend = {"today": datetime.datetime.fromisoformat(run.created_at).astimezone().date().isoformat(), **backend}
    return {key: backend[key] for key in ("model", *_PINNED) if key in backend}


def with_methods_of(mind: BaseMind, run: StoredRun) -> BaseMind:
    """The mind with the run's templates, version of the methods and forecaster, unless it names its own."""
    if not isinstance(mind, Mind):
        return mind
    mind = copy.copy(mind)  # `changed` would lose a subclass
    version = run.mind.get("method_version", 1)
    if mind.settings.method_version is None and version != METHOD_VERSION:
        mind.settings = mind.settings.model_copy(update={"method_version": version})
    if mind.settings.method_version in (None, version) and "prompts" in run.mind and "adapter" not in run.mind:
        built_in = {name: text for name, text in run.mind["prompts"].items() if name not in run.mind["templates"]}
        mind._pinned = {run.mind.get("prompt_set", "brief"): built_in}
    same_model = mind.model == run.mind.get("backend", {}).get("model")
    if mind.forecaster is None and same_model and (data := run.file("forecaster")):
        mind.forecaster = Forecaster.from_bytes(data)
    return mind


def with_pins(mind: BaseMind, pins: Json) -> BaseMind:
    """The mind with the pinned settings that it leaves open, if it has the same local model."""
    if type(mind) is not Mind or not mind.settings.is_local or mind.settings.model != pins.get("model"):
        return mind
    return mind.changed(**{key: pins[key] for key in _PINNED if key in pins and getattr(mind.settings, key) is None})


def check_same_models(run: StoredRun, settings: Json) -> None:
    """Refuse to resume a run with other models. `settings` are those of the minds that would go on with it."""
    arms_then, arms_now = run.mind.get("arms") or {}, settings.get("arms") or {}
    pairs = [(run.mind.get("backend"), settings.get("backend"))]
    for then, now in pairs + [(arms_then.get(arm), arms_now.get(arm)) for arm in arms_then | arms_now]:
        if now and now.get("today") == pins_of(run, then).get("today"):
            then, now = ({key: value for key, value in (each or {}).items() if key != "today"} for each in (then, now))
        if then != now:
            raise InputError(f"run {run.id} began with the model {then} and would go on with {now}. Use the same one.")
