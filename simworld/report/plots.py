"""Each kind of chart, drawn with Plotly from a frame. `figures.py` decides which ones a run has."""

import html
import textwrap
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from simworld.report.summary import capitalised
from simworld.report.tables import item_means
from simworld.survey.population import Population, records
from simworld.survey.question import Item, Question

# Okabe and Ito's colours, which stay apart without full colour vision. Markers and dashes differ too.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = ("circle", "square", "diamond", "triangle-up", "x", "triangle-down", "star", "cross")
_PATTERNS = ("", "/", ".", "\\", "x", "-", "|")
_DASHES = ("solid", "dash", "dot")


def agreement(shares: pd.DataFrame) -> go.Figure:
    """Simulated against real shares, one point per option and group."""
    figure = _figure(460, "Real share, with its 95% interval", "Simulated share")
    figure.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line={"color": "#999", "width": 1})
    for n, (group, part) in enumerate(shares.groupby("group", sort=False)):
        figure.add_scatter(
            x=part["real"],
            y=part["simulated"],
            error_x=_errors(part, "real") | {"thickness": 0.6, "width": 0},
            name=_text(group),
            mode="markers",
            marker=_style(n, size=7),
            text=[_text(f"{row.question} {row.item}: {row.option}") for row in part.itertuples()],
            hovertemplate="%{text}<br>real %{x:.0%}, simulated %{y:.0%}",
        )
    return figure.update_xaxes(tickformat=".0%", range=[0, 1]).update_yaxes(tickformat=".0%", range=[0, 1])


def answers(question: Question, bars: dict[str, pd.DataFrame]) -> go.Figure:
    """A question's shares, with a bar for each name in `bars`, whose values are rows of `toplines`."""
    item = question.items()[0]
    if not item.name:
        return _stacked_bars(item, {name: rows.set_index("option")["share"] for name, rows in bars.items()})
    figure = _grouped_bars({name: item_means(item, rows) for name, rows in bars.items()}, question.kind.mean_title)
    return figure.update_xaxes(tickformat=question.kind.axis_format or None)


def option_styles(item: Item) -> list[dict[str, str]]:
    """Each option's colour and marker. A scale runs from dark to light, and what is off it is grey."""
    steps = iter(sample_colorscale("Cividis", max(int(item.on_scale.sum()), 2)))
    styles = [_style(n) for n in range(len(item.options))]
    for style, on_scale in zip(styles, item.on_scale, strict=True):
        if not on_scale:
            style["color"] = "#bbb"
        elif item.ordered:
            style["color"] = next(steps)
    return styles


def by_group(shares: pd.DataFrame, note: str) -> go.Figure:
    """A row for each option in each group, with its simulated share and any real one."""
    title = "Share, with any 95% interval"
    height = 110 + 26 * len(shares) + 30 * shares["option"].nunique()
    figure = _figure(height, f"{title}<br>{note}" if note else title)
    real = shares.assign(share=shares["real"], low=shares["low_real"], high=shares["high_real"]).dropna(subset="share")
    places = pd.Series(np.arange(len(shares)) + 1.2 * pd.factorize(shares["option"])[0], shares.index)
    offset = 0.18 if len(real) else 0
    _dots(figure, shares, "share", places - offset, "simulated", 0, ".0%")
    _dots(figure, real, "share", places[real.index] + offset, "real", 1, ".0%")
    for option, rows in places.groupby(shares["option"], sort=False):
        heading = {"text": f"<b>{_text(str(option)[:45])}</b>", "xref": "paper", "xanchor": "left", "showarrow": False}
        figure.add_annotation(x=0, y=rows.min() - 0.9, bgcolor="white", **heading)
    figure.update_xaxes(tickformat=".0%", rangemode="tozero")
    return _rows(figure, places, shares["group"], above=1.5)


def estimates(scores: pd.DataFrame, title: str) -> go.Figure:
    """A row for each `label`, with a value and its interval for each `series`."""
    codes, labels = pd.factorize(scores["label"])
    count = scores["series"].nunique()
    lines = max(_text(each, 24).count("<br>") for each in labels) + 1
    figure = _figure(130 + len(labels) * max(12 * count + 14, 16 * lines + 8), _text(capitalised(title), 30))
    for n, (name, part) in enumerate(scores.assign(place=codes).groupby("series", sort=False)):
        _dots(figure, part, "value", part["place"] + 0.6 * ((n + 0.5) / count - 0.5), str(name), n, ".3f")
    figure.update_xaxes(rangemode="tozero").update_layout(showlegend=count > 1)
    return _rows(figure, np.arange(len(labels)), labels)


def paths(drift: pd.DataFrame, title: str) -> go.Figure:
    """One drift metric over the rounds, by arm."""
    figure = _figure(320, "Round", _text(title))
    for n, (arm, part) in enumerate(drift.groupby("arm", sort=False)):
        part = pd.concat([pd.DataFrame([dict.fromkeys(("round", "value", "low", "high"), 0)]), part])
        figure.add_scatter(
            x=part["round"].astype(float) + 0.03 * n,  # nudged, so that the intervals do not hide each other
            y=part["value"],
            error_y=_errors(part, "value") | {"thickness": 1},
            name=_text(arm),
            line={"color": _style(n)["color"], "dash": _DASHES[n % len(_DASHES)]},
            marker_symbol=_style(n)["symbol"],
            hovertemplate="%{y:.1%}",
        )
    figure.update_yaxes(tickformat=".1~%")
    return figure.update_xaxes(tick0=0, dtick=max(int(drift["round"].max()) // 10, 1))


def viewpoints(places: pd.DataFrame, people: Population) -> go.Figure:
    """A panel's pool, by the seat that stands for each, with the speakers numbered."""
    figure = _figure(460)
    profiles = records(people.profiles.iloc[places["persona_id"]])
    places = places.assign(who=[_text(", ".join(each.values())) for each in profiles])
    reach = float(np.ptp(places[["x", "y"]].to_numpy())) or 1.0
    places[["x", "y"]] += np.random.default_rng(0).normal(0, reach / 150, (len(places), 2))  # equal replies would hide
    for n, (seat, part) in enumerate(places.groupby("seat")):
        style = _style(n, size=8, opacity=0.7)
        figure.add_scatter(
            x=part["x"], y=part["y"], hovertext=part["who"], name=f"Seat {seat}", mode="markers", marker=style
        )
    near = [(places[axis] / (reach / 25)).round() for axis in "xy"]  # speakers who would overlap share a label
    merged = {"x": "mean", "y": "mean", "speaks": ", ".join, "who": "<br>".join}
    speakers = places.dropna(subset="speaks").groupby(near).agg(merged)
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


def ranked(scores: pd.DataFrame, title: str) -> go.Figure:
    """Each predictor's score with its interval, best first."""
    scores = scores.sort_values("value")
    figure = _figure(110 + 34 * len(scores), _text(capitalised(title), 26))
    colours = [_COLOURS[0] if name == "simworld" else "#aaa" for name in scores["predictor"]]
    names = [_text(name, 28) for name in scores["predictor"]]
    figure.add_bar(x=scores["value"], y=names, orientation="h", marker_color=colours, error_x=_errors(scores, "value"))
    return figure.update_yaxes(autorange="reversed", type="category").update_layout(showlegend=False)


def _stacked_bars(item: Item, bars: dict[str, pd.Series]) -> go.Figure:
    names = [_text(name, 22) for name in bars]
    lines = max(name.count("<br>") for name in names) + 1
    figure = _figure(70 + max(30, 17 * lines + 8) * len(bars) + 10 * len(item.options))
    for option, style, pattern in zip(item.options, option_styles(item), cycle(_PATTERNS)):
        figure.add_bar(
            x=[shares[option] for shares in bars.values()],
            y=names,
            name=_text(option, 36),
            orientation="h",
            marker={"color": style["color"], "line": {"color": "white", "width": 1}},
            marker_pattern={"shape": "" if item.ordered else pattern, "fillmode": "overlay", "fgopacity": 0.3},
            texttemplate="%{x:.0%}",
            textposition="inside",
            textangle=0,
        )
    figure.update_xaxes(visible=False, range=[0, 1]).update_yaxes(autorange="reversed", type="category")
    return figure.update_layout(barmode="stack", legend_traceorder="normal", hovermode=False)


def _grouped_bars(bars: dict[str, pd.Series], title: str) -> go.Figure:
    """One number per option of a multi-select or ranking, in each series."""
    rows = max(len(series) for series in bars.values())
    figure = _figure(120 + rows * max(16 * len(bars) + 8, 36), title)
    for (name, series), colour, pattern in zip(bars.items(), cycle(_COLOURS), cycle(_PATTERNS)):
        labels = [_text(label, 24) for label in series.index]
        marker = {"color": colour, "pattern_shape": pattern}
        figure.add_bar(x=series.to_numpy(), y=labels, name=_text(name), orientation="h", marker=marker)
    return figure.update_yaxes(autorange="reversed", type="category")


def _figure(height: int, x: str = "", y: str = "") -> go.Figure:
    figure = go.Figure()
    legend = {"orientation": "h", "y": 1.0, "yanchor": "bottom", "x": 0, "maxheight": 0.8}
    figure.update_layout(template="none", height=height, margin={"l": 10, "r": 10, "t": 30, "b": 10}, legend=legend)
    figure.update_layout(showlegend=True, font={"family": "system-ui, sans-serif"}, dragmode=False)
    return figure.update_xaxes(title=x, automargin=True).update_yaxes(title=y, automargin=True, ticklabelstandoff=4)


def _style(series: int, **more: float) -> dict[str, Any]:
    """The colour and marker of a figure's nth series."""
    return {"color": _COLOURS[series % len(_COLOURS)], "symbol": _MARKERS[series % len(_MARKERS)], **more}


def _dots(figure: go.Figure, part: pd.DataFrame, value: str, places: Any, name: str, series: int, form: str) -> None:
    if len(part):
        figure.add_scatter(
            x=part[value].tolist(),
            y=places.tolist(),
            error_x=_errors(part, value) | {"thickness": 1.2, "width": 0},
            name=_text(name, 36),
            mode="markers",
            marker=_style(series, size=8),
            hovertemplate=f"%{{x:{form}}}",
        )


def _rows(figure: go.Figure, places: Any, labels: Iterable[object], above: float = 0.6) -> go.Figure:
    """Name the rows, from the top down."""
    ticks = {"tickvals": places.tolist(), "ticktext": [_text(each, 24) for each in labels]}
    return figure.update_yaxes(**ticks, range=[places.max() + 0.6, -above], zeroline=False, showgrid=False)


def _errors(part: pd.DataFrame, centre: str) -> dict[str, object]:
    above, below = part["high"] - part[centre], part[centre] - part["low"]
    return {"array": above.astype(float), "arrayminus": below.astype(float)}


def _text(value: object, width: int = 60) -> str:
    """Plotly reads some HTML in its labels, so it has to be escaped."""
    return "<br>".join(html.escape(line, quote=False) for line in textwrap.wrap(str(value), width))
