"""The report's figures."""

import html
import textwrap
from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from simworld.survey.population import Population, records
from simworld.survey.question import Item

# Okabe and Ito's colours, which stay apart without full colour vision. Markers and dashes differ too.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = ("circle", "square", "diamond", "triangle-up", "x")
_DASHES = ("solid", "dash", "dot")


def agreement(shares: pd.DataFrame) -> go.Figure:
    """Simulated against real shares, one point per option and group."""
    figure = _figure(460, "Real share, with its 95% interval", "Simulated share")
    figure.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line={"color": "#999", "width": 1})
    for (group, part), colour, marker in zip(shares.groupby("group", sort=False), cycle(_COLOURS), cycle(_MARKERS)):
        figure.add_scatter(
            x=part["real"],
            y=part["simulated"],
            error_x=_errors(part, "real") | {"thickness": 0.6, "width": 0},
            name=_text(group),
            mode="markers",
            marker={"color": colour, "symbol": marker, "size": 7},
            text=[_text(f"{row.question} {row.item}: {row.option}") for row in part.itertuples()],
            hovertemplate="%{text}<br>real %{x:.0%}, simulated %{y:.0%}",
        )
    return figure.update_xaxes(tickformat=".0%", range=[0, 1]).update_yaxes(tickformat=".0%", range=[0, 1])


def stacked(item: Item, bars: dict[str, pd.Series]) -> go.Figure:
    """Each bar's shares by option."""
    figure = _figure(90 + 30 * len(bars) + 10 * len(item.options), "", "")
    steps = iter(sample_colorscale("Cividis", max(int(item.on_scale.sum()), 2)))
    for option, on_scale, colour in zip(item.options, item.on_scale, cycle(_COLOURS)):
        figure.add_bar(
            x=[shares[option] for shares in bars.values()],
            y=[_text(name) for name in bars],
            name=_text(option),
            orientation="h",
            marker_color="#bbb" if not on_scale else next(steps) if item.ordered else colour,
            texttemplate="%{x:.0%}",
            textposition="inside",
            textangle=0,
        )
    figure.update_xaxes(visible=False, range=[0, 1]).update_yaxes(autorange="reversed", type="category")
    return figure.update_layout(barmode="stack", legend_traceorder="normal", hovermode=False)


def ticked(bars: dict[str, pd.Series], title: str) -> go.Figure:
    """One number per option of a multi-select or ranking, in each series."""
    rows = max(len(series) for series in bars.values())
    figure = _figure(120 + rows * max(16 * len(bars) + 8, 36), title, "")
    for (name, series), colour in zip(bars.items(), cycle(_COLOURS)):
        labels = [_text(label, 32) for label in series.index]
        figure.add_bar(x=series.to_numpy(), y=labels, name=_text(name), orientation="h", marker_color=colour)
    return figure.update_yaxes(autorange="reversed", type="category")


def paths(drift: pd.DataFrame, title: str) -> go.Figure:
    """One drift metric over the rounds, by arm."""
    figure = _figure(320, "Round", title)
    for n, ((arm, part), colour, dash) in enumerate(
        zip(drift.groupby("arm", sort=False), cycle(_COLOURS), cycle(_DASHES))
    ):
        part = pd.concat([pd.DataFrame([dict.fromkeys(("round", "value", "low", "high"), 0)]), part])
        figure.add_scatter(
            x=part["round"].astype(float) + 0.03 * n,  # nudged, so that the intervals do not hide each other
            y=part["value"],
            error_y=_errors(part, "value") | {"thickness": 1},
            name=_text(arm),
            line={"color": colour, "dash": dash},
            hovertemplate="%{y:.3f}",
        )
    return figure.update_xaxes(tick0=0, dtick=max(int(drift["round"].max()) // 10, 1))


def viewpoints(places: pd.DataFrame, people: Population) -> go.Figure:
    """A panel's pool, by the seat that stands for each, with the speakers numbered."""
    figure = _figure(460, "", "")
    places = places.assign(
        who=[_text(", ".join(each.values())) for each in records(people.profiles.iloc[places["persona_id"]])]
    )
    reach = float(np.ptp(places[["x", "y"]].to_numpy())) or 1.0
    places[["x", "y"]] += np.random.default_rng(0).normal(0, reach / 150, (len(places), 2))  # equal replies would hide
    for (seat, part), colour, marker in zip(places.groupby("seat"), cycle(_COLOURS), cycle(_MARKERS)):
        style = {"color": colour, "symbol": marker, "size": 8, "opacity": 0.7}
        figure.add_scatter(
            x=part["x"], y=part["y"], hovertext=part["who"], name=f"Seat {seat}", mode="markers", marker=style
        )
    near = [(places[axis] / (reach / 25)).round() for axis in "xy"]  # speakers who would overlap share a label
    speakers = (
        places.dropna(subset="speaks")
        .groupby(near)
        .agg({"x": "mean", "y": "mean", "speaks": ", ".join, "who": "<br>".join})
    )
    figure.add_scatter(
        x=speakers["x"],
        y=speakers["y"],
        text=speakers["speaks"],
        textposition="top center",
        hovertext=speakers["who"],
        name="Speakers",
        mode="markers+text",
        marker={"color": "black", "symbol": "circle-open", "size": 20, "line": {"width": 2}},
    )
    figure.update_traces(hoverinfo="text").update_xaxes(visible=False)
    return figure.update_yaxes(visible=False, scaleanchor="x")


def ranked(scores: pd.DataFrame) -> go.Figure:
    """Each predictor's score with its interval, best first."""
    scores = scores.sort_values("value")
    figure = _figure(80 + 34 * len(scores), "", "")
    colours = [_COLOURS[0] if name == "simworld" else "#aaa" for name in scores["predictor"]]
    names = [_text(name, 28) for name in scores["predictor"]]
    figure.add_bar(x=scores["value"], y=names, orientation="h", marker_color=colours, error_x=_errors(scores, "value"))
    return figure.update_yaxes(autorange="reversed", type="category").update_layout(showlegend=False)


def _figure(height: int, x: str, y: str) -> go.Figure:
    figure = go.Figure()
    legend = {"orientation": "h", "y": 1.0, "yanchor": "bottom", "x": 0}
    figure.update_layout(template="none", height=height, margin={"l": 10, "r": 10, "t": 30, "b": 10}, legend=legend)
    figure.update_layout(showlegend=True, font={"family": "system-ui, sans-serif"})
    return figure.update_xaxes(title=x, automargin=True).update_yaxes(title=y, automargin=True)


def _errors(part: pd.DataFrame, centre: str) -> dict[str, object]:
    return {"array": part["high"] - part[centre], "arrayminus": part[centre] - part["low"]}


def _text(value: object, width: int = 60) -> str:
    """Plotly reads some HTML in its labels, so it has to be escaped."""
    return "<br>".join(html.escape(line, quote=False) for line in textwrap.wrap(str(value), width))
