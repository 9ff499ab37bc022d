"""How far real people move, and how far a model's predicted effects have been seen to miss."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat

from simworld.core.config import Share, Spec

# `benchmarks/human_movement.py` gives these two.
HUMAN_EFFECT = 0.071
ROOM_PULL = 0.17
MOST_EFFECT, MOST_PULL = 0.4, 0.8  # from the middle of a scale, nobody can move more than 0.5
SOURCES = {
    "effect": "the mean effect of coherent messages in the experiments of Hackenburg and others (2025)",
    "room_pull": "the pull of a room in America in One Room (2019)",
}

ErrorKind = Literal["message_error", "wording_error"]
INFLUENCE_OF = {"message_error": "influence", "wording_error": "wording_influence"}  # as a run stores them


class ModelError(Spec):
    """How far predicted effects missed real ones, as standard deviations on a scale of 0 to 1.

    The real experiments' own sampling error has been taken out.

    Args:
        shared: The part of the error that all the texts of one experiment have in common.
        own: The part that differs from one text to the next.
        influence: The influence at which it was measured. It is not used in a run whose own is far from that.
    """

    shared: Share
    own: Share
    influence: NonNegativeFloat | None = None


class Calibration(Spec):
    """What a model's movement is scaled to, and how far its effects miss. `backtest_experiments` measures one.

    Args:
        effect: How far a coherent message moves people on average, on a scale of 0 to 1. The default is 0.071.
        room_pull: How far a person follows the mean opinion of their room, as `RealChange` gives it for real people.
            It sets both the weight of talk and its limit. The default is 0.17.
        wording_influence: How much of the model's shift a persona takes under another wording, or with earlier answers
            or notes in view. Those are not persuasion, so the human effect of a message does not scale them. The
            default is 1.
        message_error: The model's error for the effects of messages, which their intervals then hold.
        wording_error: The same for the effects of a question's wording.
        model: The model whose errors those are. With any other model, they are not used.
        source: The experiments that these figures come from, for the run's notes.
    """

    effect: Annotated[float, Field(gt=0, le=MOST_EFFECT)] | None = None
    room_pull: Annotated[float, Field(gt=0, le=MOST_PULL)] | None = None
    wording_influence: NonNegativeFloat | None = None
    message_error: ModelError | None = None
    wording_error: ModelError | None = None
    model: str | None = None
    source: str | None = None


# How far real effects lie from a typical one, which a model that knows nothing would miss by. The same benchmark gives
# these. A typical message has the human effect, and a typical change of wording has none.
MESSAGE_SPREAD = ModelError(shared=0.029, own=0.047)
WORDING_SPREAD = 0.163

_MEASURED_ON = {
    "message_error": "175 messages on 7 issues, from Hackenburg and others (2025)",
    "wording_error": "11 pairs of wordings in the General Social Survey",
}
# `benchmarks/messages.py` and `benchmarks/wordings.py` give these, with the default prompts and calibration.
_MEASURED: dict[str, dict[ErrorKind, ModelError]] = {
    "hf:HuggingFaceTB/SmolLM3-3B": {
        "message_error": ModelError(shared=0.0187, own=0.0461, influence=0.162),
        "wording_error": ModelError(shared=0, own=0.1434, influence=1),
    },
    "hf:HuggingFaceTB/SmolLM2-360M-Instruct": {
        "message_error": ModelError(shared=0.077, own=0.0563, influence=1),
        "wording_error": ModelError(shared=0, own=0.1726, influence=1),
    },
}


def known_errors(own: Calibration, model: str, as_measured: bool) -> dict[str, dict[str, Any]]:
    """The errors that hold for a model, by kind, each with its source. Ours hold only for a mind `as_measured`."""
    found: dict[str, dict[str, Any]] = {}
    for kind, error in _MEASURED.get(model, {}).items() if as_measured else ():
        found[kind] = error.model_dump() | {"source": _MEASURED_ON[kind]}
    for name in _MEASURED_ON if own.model in (None, model) else ():
        if given := getattr(own, name):
            found[name] = given.model_dump() | {"source": own.source or "your own experiments"}
    return found
