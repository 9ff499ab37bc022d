"""A live run in Mesa's SolaraViz: the graph, opinions over the rounds, and the talk. It needs the `viz` extra."""

from typing import Any

import numpy as np
import pandas as pd

from simworld.core.errors import InputError, missing_extra
from simworld.report.explorer import neighbourhoods, places
from simworld.study.live import LiveModel
from simworld.survey.question import Question

try:
    import solara
    import solara.server.settings
    from matplotlib import colormaps, rc_context
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator, PercentFormatter
    from mesa.visualization import SolaraViz
    from mesa.visualization.utils import update_counter
except ImportError:
    raise missing_extra("the live view needs", "viz", "solara") from None

__all__ = ["page"]

solara.server.settings.telemetry.mixpanel_enable = False  # or its server would report each visit

_REMARKS, _NUMBERED = 200, 60  # the most remarks that are listed, and personas that are drawn with their ids
_PLAIN = {"text.parse_math": False}  # a label such as "$5 to $10" is no formula
_SHARES = """
SELECT round, answer, sum(weight) AS weight FROM v_answers JOIN v_personas USING (run_id, persona_id)
WHERE run_id = :run_id AND question_id = :question AND status = 'ok' GROUP BY 1, 2
"""
_SAID = """
SELECT * FROM v_utterances WHERE run_id = :run_id AND round = :round AND kind != 'draft'
ORDER BY question_id, "group", turn, persona_id LIMIT :most
"""


def page(model: LiveModel, question: str | None = None) -> Any:
    """Return a SolaraViz page that steps a model. Name it `page` for `solara run`, or show it in a notebook.

    Args:
        model: What `World.start` gave. The page's Reset button starts a new run with the same settings.
        question: The id of the single choice to show. The default is the first.
    """
    if not isinstance(model, LiveModel):
        raise InputError(f"the live view takes the model that `world.start(...)` gives, not a {type(model).__name__}.")
    choices = [each for each in (*model.agenda, *model.plan.questions) if each.kind.one_choice]
    shown = model.plan.question(question) if question else next(iter(choices), None)
    if shown and shown not in choices:
        raise InputError(f"{shown.id} is not a single choice, so its answers cannot be drawn. Name another question.")
    return SolaraViz(model, components=[(lambda model: _View(model, shown), 0)], name=model.plan.name)


@solara.component
def _View(model: LiveModel, question: Question | None) -> None:
    update_counter.get()  # draws this again after each step
    with solara.Column(style={"width": "min(70vw, 1000px)"}):
        solara.Text(f"Round {model.round} of run {model.writer.run_id}", style={"font-weight": "bold"})
        if question:
            solara.Text(question.text)
        with rc_context(_PLAIN):
            solara.FigureMatplotlib(_figure(model, question), format="png", bbox_inches="tight")
        said = model.stored.query(_SAID, round=model.round, most=_REMARKS + 1).fillna({"persona_name": "", "group": 0})
        for remark in said.head(_REMARKS).itertuples():
            who = f"{remark.persona_name} (group {remark.group:.0f})" if remark.persona_name else remark.kind.title()
            solara.Text(f"{who} passes." if remark.kind == "pass" else f"{who}: {remark.text}")
        if len(said) > _REMARKS:
            solara.Text(f"Those are the first {_REMARKS} of this round's remarks.")


def _figure(model: LiveModel, question: Question | None) -> Figure:
    figure = Figure(figsize=(10, 4), dpi=90, layout="constrained")
    graph, opinions = figure.subplots(1, 2)
    options = question.options if question else ()
    ordered = question and question.ordered
    colours = colormaps["viridis"](np.linspace(0, 1, len(options))) if ordered else colormaps["tab20"](range(0, 600, 2))
    people = neighbourhoods(model.network)
    ties = model.network.others[people][:, people]
    at = places(ties)
    graph.add_collection(LineCollection(at[np.column_stack(ties.nonzero())], colors="#ccc", linewidths=1, zorder=0))
    choices = model.responses.choices(question)[people] if question else np.full(len(people), -1)
    fills = [colours[each % len(colours)] if each >= 0 else "white" for each in choices]
    graph.scatter(*at.T, c=fills, s=min(200, 6000 / len(people)), edgecolors="#333", clip_on=False)
    for persona, place in zip(people if len(people) <= _NUMBERED else (), at, strict=False):
        graph.annotate(str(persona), place, xytext=(8, 6), textcoords="offset points", fontsize=8)
    sample = f" ({len(people)} of {len(model.people):,} personas)" if len(people) < len(model.people) else ""
    graph.set(title=f"Who hears whom{sample}", aspect="equal")
    graph.axis("off")
    if not question:
        opinions.remove()
        return figure
    weights = model.stored.query(_SHARES, question=question.id).pivot(index="round", columns="answer", values="weight")
    shares: pd.DataFrame = weights.div(weights.sum(axis=1), axis=0).reindex(columns=list(options)).fillna(0)
    lines = [opinions.plot(shares[each], "o-", color=colours[n % len(colours)])[0] for n, each in enumerate(options)]
    opinions.set(title="Private answers", xlabel="Round", ylim=(-0.03, 1.03), xlim=(-0.2, max(model.round, 1) + 0.2))
    opinions.xaxis.set_major_locator(MaxNLocator(integer=True))
    opinions.yaxis.set_major_formatter(PercentFormatter(1))
    opinions.legend(lines, [each[:30] for each in options], loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure
