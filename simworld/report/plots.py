"""Each kind of chart, drawn with Plotly from a frame. `figures.py` decides which ones a run has.

A chart's `layout.meta` has its numbers as a `table`, for those who cannot hover, and the `height` that its marks need
whatever its legend takes. No label is cut short, since two of them may differ only in their last words.
"""

import html
import math
import textwrap
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from simworld.report.summary import capitalised
from simworld.report.tables import item_means, with_interval
from simworld.survey.population import Population, records
from simworld.survey.question import Item, Question

# Okabe and Ito's colours, which stay apart without full colour vision. Markers and dashes differ too.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = ("circle", "square", "diamond", "triangle-up", "x", "triangle-down", "star", "cross")
_PATTERNS = ("", "/", ".", "\\", "x", "-", "|")
_DASHES = ("solid", "dash", "dot")
_ROW_WIDTH, _LEGEND_WIDTH = 24, 36  # characters in a line, which fit on a phone
_LINE = 16  # pixels
_LEGEND_ROW = 90  # characters, in a saved figure of the default width
# Whole percents would repeat on a short axis, and so would any number of decimals on one that spans only rounding.
_PERCENT = {"tickformat": ".2~%", "autorangeoptions": {"include": [0, 0.005]}}


def agreement(shares: pd.DataFrame) -> go.Figure:
    """Simulated against real shares, one point per option and group."""
    figure = _figure("Real share, with its 95% interval", "Simulated share")
    figure.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line={"color": "#999", "width": 1})
    for n, (group, part) in enumerate(shares.groupby("group", sort=False)):
        figure.add_scatter(
            x=part["real"],
            y=part["simulated"],
            error_x=_errors(part, "real") | {"thickness": 0.6, "width": 0},
            name=_text(group, _LEGEND_WIDTH),
            mode="markers",
            marker=_style(n, size=7),
            text=[_text(f"{row.question} {row.item}: {row.option}") for row in part.itertuples()],
            hovertemplate="%{text}<br>real %{x:.0%}, simulated %{y:.0%}",
        )
    figure.update_xaxes(tickformat=".0%", range=[0, 1]).update_yaxes(tickformat=".0%", range=[0, 1])
    simulated = [f"{each:.1%}" for each in shares["simulated"]]
    numbers = {"simulated": simulated, "real": _cells(shares, "real", ".1%")}
    return _finished(figure, 380, shares[["question", "item", "option", "group"]].assign(**numbers))


def answers(question: Question, bars: dict[str, pd.DataFrame]) -> go.Figure:
    """A question's shares, with a bar for each name in `bars`, whose values are rows of `toplines`."""
    item = question.items()[0]
    if not item.name:
        return _stacked_bars(item, {name: rows.set_index("option") for name, rows in bars.items()})
    return _grouped_bars(question, {name: item_means(item, rows) for name, rows in bars.items()})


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
    figure = _figure(f"{title}<br>{note}" if note else title)
    real = shares.assign(share=shares["real"], low=shares["low_real"], high=shares["high_real"])
    places, top = pd.Series(0.0, shares.index), 0.0  # in pixels
    for option, rows in shares.groupby("option", sort=False):
        heading = {"text": f"<b>{_text(option, _ROW_WIDTH)}</b>", "align": "left", "bgcolor": "white", "borderpad": 0}
        place = {"x": 0, "y": top + 6, "xref": "paper", "xanchor": "left", "yanchor": "top"}
        figure.add_annotation(showarrow=False, **heading, **place)
        middles, bottom = _stack(rows["group"], 26)
        top += 8 + _LINE * _lines(option)
        places[rows.index], top = top + middles, top + bottom
    known = real.dropna(subset="share")
    offset = 5 if len(known) else 0
    _dots(figure, shares, "share", places - offset, "simulated", 0, ".1%")
    _dots(figure, known, "share", places[known.index] + offset, "real", 1, ".1%")
    _rows(figure.update_xaxes(**_PERCENT), places, shares["group"], top)
    numbers = {"simulated": _cells(shares, "share", ".1%"), "real": _cells(real, "share", ".1%")}
    return _finished(figure, top, shares[["option", "group"]].assign(**numbers))


def estimates(scores: pd.DataFrame, title: str) -> go.Figure:
    """A row for each `label`, with a value and its interval for each `series`."""
    codes, labels = pd.factorize(scores["label"])
    count = scores["series"].nunique()
    figure, (middles, height) = _figure(_text(capitalised(title), 30)), _stack(labels, 12 * count + 14)
    for n, (name, part) in enumerate(scores.assign(place=middles[codes]).groupby("series", sort=False)):
        _dots(figure, part, "value", part["place"] + 12 * (n - (count - 1) / 2), str(name), n, ".3f")
    _rows(figure.update_xaxes(rangemode="tozero").update_layout(showlegend=count > 1), middles, labels, height)
    table = pd.DataFrame({"run": scores["label"], "of": scores["series"], "value": _cells(scores, "value", "z.3f")})
    return _finished(figure, height, table)


def paths(drift: pd.DataFrame, title: str) -> go.Figure:
    """One drift metric over the rounds, by arm."""
    figure = _figure("Round", _text(title, 30))
    for n, (arm, part) in enumerate(drift.groupby("arm", sort=False)):
        part = pd.concat([pd.DataFrame([dict.fromkeys(("round", "value", "low", "high"), 0)]), part])
        figure.add_scatter(
            x=part["round"].astype(float) + 0.03 * n,  # nudged, so that the intervals do not hide each other
            y=part["value"],
            error_y=_errors(part, "value") | {"thickness": 1},
            name=_text(arm, _LEGEND_WIDTH),
            line={"color": _style(n)["color"], "dash": _DASHES[n % len(_DASHES)]},
            marker_symbol=_style(n)["symbol"],
            hovertemplate="%{y:.1%}",
        )
    figure.update_yaxes(**_PERCENT).update_xaxes(tick0=0, dtick=math.ceil(drift["round"].max() / 8))
    table = drift.assign(cell=_cells(drift, "value", "z.1%")).pivot_table("cell", "round", "arm", "first", sort=False)
    return _finished(figure, 240, table.sort_index().reset_index(allow_duplicates=True))


def viewpoints(places: pd.DataFrame, people: Population) -> go.Figure:
    """A panel's pool, by the seat that stands for each, with the speakers numbered."""
    figure = _figure()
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
    people_at = {"seat": places["seat"], "speaks as": places["speaks"], "persona": places["persona_id"]}
    table = pd.DataFrame(people_at).assign(profile=[", ".join(each.values()) for each in profiles])
    return _finished(figure.update_yaxes(visible=False, scaleanchor="x"), 420, table.sort_values("seat", kind="stable"))


def ranked(scores: pd.DataFrame, title: str) -> go.Figure:
    """Each predictor's score with its interval, best first. Those that are only a `reference` stand apart, below."""
    scores = scores.sort_values(["reference", "value"], kind="stable")
    figure, (middles, height) = _figure(_text(capitalised(title), 26)), _stack(scores["predictor"], 34)
    gap = 16 * scores["reference"].to_numpy()
    scores = scores.assign(place=middles + gap)
    for is_reference, part in scores.groupby("reference"):
        colours = [_COLOURS[0] if name == "simworld" else "#aaa" for name in part["predictor"]]
        hollow = {"color": "white", "line": {"color": "#555", "width": 1}}
        figure.add_bar(
            x=part["value"].tolist(),
            y=part["place"].tolist(),
            width=22,
            orientation="h",
            name="for reference only" if is_reference else "methods",
            marker=hollow if is_reference else {"color": colours},
            error_x=_errors(part, "value"),
            hovertemplate="%{x:.3f}",
        )
    _rows(figure.update_layout(barmode="overlay"), scores["place"], scores["predictor"], height + gap.max())
    return _finished(figure, height + gap.max(), scores[["predictor"]].assign(value=_cells(scores, "value", ".3f")))


def _stacked_bars(item: Item, bars: dict[str, pd.DataFrame]) -> go.Figure:
    figure, height = _figure(), len(bars) * max(36, _LINE * max(map(_lines, bars)) + 8)
    for option, style, pattern in zip(item.options, option_styles(item), cycle(_PATTERNS)):
        figure.add_bar(
            x=[shares["share"][option] for shares in bars.values()],
            y=[_text(name, _ROW_WIDTH) for name in bars],
            name=_text(option, _LEGEND_WIDTH),
            orientation="h",
            marker={"color": style["color"], "line": {"color": "white", "width": 1}},
            marker_pattern={"shape": "" if item.ordered else pattern, "fillmode": "overlay", "fgopacity": 0.3},
            texttemplate="%{x:.0%}",
            textposition="inside",
            textangle=0,
        )
    figure.update_xaxes(visible=False, range=[0, 1]).update_yaxes(autorange="reversed", type="category")
    figure.update_layout(barmode="stack", legend_traceorder="normal", hovermode=False)
    columns = {name: _cells(each.loc[list(item.options)], "share", ".1%") for name, each in bars.items()}
    return _finished(
        figure, height, pd.DataFrame(columns, item.options).reset_index(names="answer", allow_duplicates=True)
    )


def _grouped_bars(question: Question, bars: dict[str, pd.Series]) -> go.Figure:
    """One number per option of a multi-select or ranking, in each series."""
    figure, table = _figure(question.kind.mean_title), pd.DataFrame(bars).reindex(question.options).dropna(how="all")
    for (name, series), colour, pattern in zip(bars.items(), cycle(_COLOURS), cycle(_PATTERNS)):
        labels = [_text(label, _ROW_WIDTH) for label in series.index]
        marker = {"color": colour, "pattern_shape": pattern}
        figure.add_bar(x=series.to_numpy(), y=labels, name=_text(name, _LEGEND_WIDTH), orientation="h", marker=marker)
    is_share = question.kind.axis_format.endswith("%")
    figure.update_xaxes(_PERCENT if is_share else {}).update_yaxes(autorange="reversed", type="category")
    height = len(table) * max(16 * len(bars) + 8, 36, _LINE * max(map(_lines, table.index)) + 8)
    table = table.map(("{:.1%}" if is_share else "{:.2f}").format, na_action="ignore")
    return _finished(figure, height, table.reset_index(names="option", allow_duplicates=True))


def _figure(x: str = "", y: str = "") -> go.Figure:
    figure = go.Figure()
    legend = {"orientation": "h", "y": 1.0, "yanchor": "bottom", "x": 0, "maxheight": 10_000}
    figure.update_layout(template="none", margin={"l": 10, "r": 10, "t": 10, "b": 10}, legend=legend)
    figure.update_layout(showlegend=True, font={"family": "system-ui, sans-serif"}, dragmode=False)
    return figure.update_xaxes(title=x, automargin=True).update_yaxes(title=y, automargin=True, ticklabelstandoff=4)


def _finished(figure: go.Figure, height: float, table: pd.DataFrame) -> go.Figure:
    """With its numbers, and with room for marks of this height beside the legend and the axis."""
    names = [trace.name.split("<br>") for trace in figure.data if trace.name] if figure.layout.showlegend else []
    widest, tallest = max((len(line) for each in names for line in each), default=0), max(map(len, names), default=0)
    legend = math.ceil(len(names) / max(_LEGEND_ROW // (widest + 7), 1)) * (_LINE * tallest + 4)
    title = figure.layout.xaxis.title.text
    axis = 45 + _LINE * title.count("<br>") if title else 0
    cells = table.astype(object).fillna("").astype(str)
    cells = cells.loc[:, (cells != "").any().to_numpy()]
    meta = {
        "height": int(height),
        "table": {"columns": list(map(str, cells.columns)), "data": cells.to_numpy().tolist()},
    }
    return figure.update_layout(height=int(max(height, 64) + legend + axis + 30), meta=meta)


def _cells(rows: pd.DataFrame, value: str, form: str) -> list[str]:
    return [
        with_interval(mid, low, high, form) for mid, low, high in rows[[value, "low", "high"]].astype(float).to_numpy()
    ]


def _lines(label: object) -> int:
    return _text(label, _ROW_WIDTH).count("<br>") + 1


def _stack(labels: Iterable[object], least: int) -> tuple[np.ndarray, float]:
    """In pixels: the middle of each row, which is as high as its label needs, and the height of them all."""
    heights = np.array([max(least, _LINE * _lines(each) + 8) for each in labels])
    return np.cumsum(heights) - heights / 2, float(heights.sum())


def _style(series: int, **more: float) -> dict[str, Any]:
    """The colour and marker of a figure's nth series."""
    return {"color": _COLOURS[series % len(_COLOURS)], "symbol": _MARKERS[series % len(_MARKERS)], **more}


def _dots(figure: go.Figure, part: pd.DataFrame, value: str, places: Any, name: str, series: int, form: str) -> None:
    if len(part):
        figure.add_scatter(
            x=part[value].tolist(),
            y=places.tolist(),
            error_x=_errors(part, value) | {"thickness": 1.2, "width": 0},
            name=_text(name, _LEGEND_WIDTH),
            mode="markers",
            marker=_style(series, size=8),
            hovertemplate=f"%{{x:{form}}}",
        )


def _rows(figure: go.Figure, places: Any, labels: Iterable[object], height: float) -> None:
    """Name the rows, from the top down."""
    ticks = {"tickvals": places.tolist(), "ticktext": [_text(each, _ROW_WIDTH) for each in labels]}
    figure.update_yaxes(**ticks, range=[height, 0], zeroline=False, showgrid=False)


def _errors(part: pd.DataFrame, centre: str) -> dict[str, object]:
    above, below = part["high"] - part[centre], part[centre] - part["low"]
    return {"array": above.astype(float), "arrayminus": below.astype(float)}


def _text(value: object, width: int = 60) -> str:
    """Plotly reads some HTML in its labels, so it has to be escaped."""
    return "<br>".join(html.escape(line, quote=False) for line in textwrap.wrap(str(value), width))
