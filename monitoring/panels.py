"""The few kinds of panel that the dashboard uses."""

from collections.abc import Mapping
from typing import Any, TypeVar

from grafana_foundation_sdk.builders import (
    bargauge,
    common,
    dashboard,
    heatmap,
    prometheus,
    stat,
    timeseries,
)
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

P = TypeVar("P", stat.Panel, bargauge.Panel, timeseries.Panel, heatmap.Panel)

Queries = Mapping[str, str]
"""PromQL, by the legend for it."""

_SOURCE = models.DataSourceRef(type_val="prometheus", uid="${datasource}")


def figure(
    title: str, about: str, unit: str, queries: Queries, red_from: float | None = None
) -> stat.Panel:
    steps = [models.Threshold(color="green" if red_from else "text")]
    steps += [models.Threshold(value=red_from, color="red")] if red_from else []
    return (
        _filled(stat.Panel(), title, about, queries, instant=True)
        .unit(unit)
        .span(4)
        .height(6)
        .graph_mode(styles.BigValueGraphMode.NONE)
        .reduce_options(_latest())
        .thresholds(dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps))
    )


def shares(title: str, about: str, label: str, query: str) -> bargauge.Panel:
    return (
        _filled(bargauge.Panel(), title, about, {"{{" + label + "}}": query}, instant=True)
        .display_name("${__field.labels." + label + "}")  # or a lone bar has no name
        .unit("percentunit")
        .min(0)
        .max(1)
        .span(8)
        .height(6)
        .orientation(styles.VizOrientation.HORIZONTAL)
        .display_mode(styles.BarGaugeDisplayMode.BASIC)
        .color_scheme(dashboard.FieldColor().mode(models.FieldColorModeId.PALETTE_CLASSIC))
        .reduce_options(_latest())
    )


def graph(title: str, about: str, unit: str, queries: Queries) -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM)
    panel = _filled(timeseries.Panel(), title, about, queries)
    return panel.unit(unit).min(0).span(8).height(8).fill_opacity(10).legend(legend)


def distribution(title: str, about: str, buckets: str) -> heatmap.Panel:
    query = _query("{{le}}", buckets, "A").range().format(PromQueryFormat.HEATMAP)
    panel = _filled(heatmap.Panel(), title, about, {}).with_target(query)
    return panel.span(8).height(8).calculate(False)


def _filled(panel: P, title: str, about: str, queries: Queries, instant: bool = False) -> P:
    panel.title(title).description(about).datasource(_SOURCE)
    for letter, (legend, expression) in zip("ABCDEF", queries.items(), strict=False):
        query = _query(legend, expression, letter)
        panel.with_target(query.instant() if instant else query.range())
    return panel


def _query(legend: str, expression: str, letter: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().expr(expression).legend_format(legend).ref_id(letter)


def _latest() -> Any:
    return common.ReduceDataOptions().calcs(["lastNotNull"])
