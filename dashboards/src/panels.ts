// The few kinds of panel that the dashboards use, each styled once.

import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import * as heatmaps from '@grafana/grafana-foundation-sdk/heatmap';
import { DataqueryBuilder, PromQueryFormat } from '@grafana/grafana-foundation-sdk/prometheus';
import * as stats from '@grafana/grafana-foundation-sdk/stat';
import * as tables from '@grafana/grafana-foundation-sdk/table';
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries';

export const DATASOURCE = { type: 'prometheus', uid: '${datasource}' };

type Unit = 'short' | 's' | 'percentunit' | 'ops';
type Hue = 'red' | 'orange' | 'yellow' | 'green' | 'blue' | 'purple';
type Color = Hue | `dark-${Hue}` | 'text';

/** What every panel must tell its reader. */
interface About {
  title: string;
  shows: string;
  bad: string;
  action: string;
  unit: Unit;
  /** In 24ths of the page. */
  width: number;
  /** Shown when the queries return nothing. */
  empty?: string;
}

export interface Value {
  expr: string;
  unit: Unit;
  decimals?: number;
  empty?: string;
  /** Colours, each with the value at which it starts. */
  levels?: [number, Color][];
  mappings?: dashboard.ValueMapping[];
}

interface Line {
  expr: string;
  legend: string;
  color?: Color;
  /** Dashed and unfilled: a limit or a total to read the other lines against. */
  guide?: boolean;
}

const refId = (index: number) => String.fromCharCode('A'.charCodeAt(0) + index);

const query = (expr: string, index = 0) =>
  new DataqueryBuilder().datasource(DATASOURCE).refId(refId(index)).expr(expr);

const thresholds = (levels: Value['levels'] = []) =>
  new dashboard.ThresholdsConfigBuilder()
    .mode(dashboard.ThresholdsMode.Absolute)
    .steps([{ value: null, color: 'text' }, ...levels.map(([value, color]) => ({ value, color }))]);

const colorMode = (mode: dashboard.FieldColorModeId) => new dashboard.FieldColorBuilder().mode(mode);

type Builder = stats.PanelBuilder | timeseries.PanelBuilder | tables.PanelBuilder | heatmaps.PanelBuilder;

function describe<B extends Builder>(panel: B, about: About, height: number): B {
  panel.title(about.title);
  panel.description(`${about.shows}\n\n**Bad:** ${about.bad}\n\n**Do:** ${about.action}`);
  panel.datasource(DATASOURCE);
  panel.unit(about.unit);
  panel.span(about.width);
  panel.height(height);
  if (about.empty) panel.noValue(about.empty);
  return panel;
}

/** The value now, by an instant query so that a quiet pool shows no old one. */
export function stat(about: About & Value) {
  const panel = describe(new stats.PanelBuilder(), about, 3)
    .withTarget(query(about.expr).instant())
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
    .graphMode(common.BigValueGraphMode.None)
    .colorMode(common.BigValueColorMode.Value)
    .text(new common.VizTextDisplayOptionsBuilder().valueSize(28))
    .colorScheme(colorMode(dashboard.FieldColorModeId.Thresholds))
    .thresholds(thresholds(about.levels))
    .mappings(about.mappings ?? []);
  return about.decimals === undefined ? panel : panel.decimals(about.decimals);
}

interface Chart extends About {
  lines: Line[];
  height?: number;
  stacked?: boolean;
  whole?: boolean;
  /** Fixed colours for some of the legends that a template gives. */
  colors?: readonly (readonly [string, Color])[];
}

export function chart(about: Chart) {
  const panel = describe(new timeseries.PanelBuilder(), about, about.height ?? 7)
    .min(0)
    .lineWidth(2)
    .fillOpacity(about.stacked ? 40 : 0)
    .showPoints(common.VisibilityMode.Never)
    .colorScheme(colorMode(dashboard.FieldColorModeId.PaletteClassic))
    .legend(
      new common.VizLegendOptionsBuilder()
        .showLegend(true)
        .displayMode(common.LegendDisplayMode.List)
        .placement(common.LegendPlacement.Bottom),
    )
    .tooltip(
      new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi).sort(common.SortOrder.Descending),
    );
  if (about.stacked) panel.lineWidth(0).stacking(new common.StackingConfigBuilder().mode(common.StackingMode.Normal));
  if (about.whole) panel.decimals(0).lineInterpolation(common.LineInterpolation.StepAfter);
  // Without a soft maximum, Grafana scales a line of zeros to 100.
  panel.axisSoftMax(about.unit === 's' ? 0.001 : 1);

  for (const [legend, fixedColor] of about.colors ?? []) {
    panel.overrideByName(legend, [{ id: 'color', value: { mode: 'fixed', fixedColor } }]);
  }
  about.lines.forEach(({ expr, legend, color, guide }, index) => {
    const style: dashboard.DynamicConfigValue[] = [];
    if (color) style.push({ id: 'color', value: { mode: 'fixed', fixedColor: color } });
    if (guide) {
      style.push(
        { id: 'custom.lineStyle', value: { fill: 'dash', dash: [6, 6] } },
        { id: 'custom.lineWidth', value: 1 },
        { id: 'custom.fillOpacity', value: 0 },
        { id: 'custom.stacking', value: { mode: 'none' } },
      );
    }
    panel.withTarget(query(expr, index).range().legendFormat(legend));
    if (style.length > 0) panel.overrideByQuery(refId(index), style);
  });
  return panel;
}

export function heatmap(about: About & { expr: string }) {
  return describe(new heatmaps.PanelBuilder(), about, 7)
    .withTarget(query(about.expr).range().format(PromQueryFormat.Heatmap).legendFormat('{{le}}'))
    .maxDataPoints(120)
    .calculate(false)
    .yAxis(new heatmaps.YAxisConfigBuilder().unit(about.unit))
    .cellValues(new heatmaps.CellValuesBuilder().unit('ops'))
    .filterValues(new heatmaps.FilterValueRangeBuilder().le(1e-9))
    .color(new heatmaps.HeatmapColorOptionsBuilder().mode(heatmaps.HeatmapColorMode.Scheme).scheme('Oranges').steps(64));
}

interface Table extends About {
  height: number;
  /** The labels that tell rows apart, each with its heading. */
  keys: Record<string, string>;
  /** Rows are sorted by the first, highest first. */
  columns: (Value & { heading: string; width?: number })[];
  link: { heading: string; title: string; url: string };
}

export function table({ keys, columns, link, ...about }: Table) {
  const [first, ...rest] = columns.map(({ heading }, index) => [`Value #${refId(index)}`, heading] as const);
  if (!first) throw new Error(`${about.title} has no columns`);
  const headings = [first, ...Object.entries(keys), ...rest];

  const panel = describe(new tables.PanelBuilder(), about, about.height)
    .minWidth(90)
    .withTransformation({ id: 'merge', options: {} })
    .withTransformation({
      id: 'organize',
      options: {
        excludeByName: { Time: true },
        indexByName: Object.fromEntries(headings.map(([field], index) => [field, index])),
        renameByName: Object.fromEntries(headings),
      },
    })
    .withTransformation({ id: 'sortBy', options: { sort: [{ field: first[1], desc: true }] } })
    .overrideByName(link.heading, [{ id: 'links', value: [{ title: link.title, url: link.url }] }]);

  // As `string`, a pool named 1000 does not become "1 K", in the cell or in its link.
  for (const heading of Object.values(keys)) panel.overrideByName(heading, [{ id: 'unit', value: 'string' }]);
  if (keys.instance) panel.overrideByName(keys.instance, [{ id: 'custom.width', value: 170 }]);

  columns.forEach((column, index) => {
    const style = {
      unit: column.unit,
      decimals: column.decimals,
      noValue: column.empty,
      mappings: column.mappings,
      thresholds: thresholds(column.levels).build(),
      color: { mode: 'thresholds' },
      'custom.cellOptions': { type: 'color-text' },
      'custom.width': column.width,
      'custom.align': column.mappings ? 'left' : 'right',
    };
    panel.withTarget(query(column.expr, index).instant().format(PromQueryFormat.Table)).overrideByName(
      column.heading,
      Object.entries(style).flatMap(([id, value]) => (value === undefined ? [] : [{ id, value }])),
    );
  });
  return panel;
}
