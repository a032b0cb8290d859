// Runs in the browser: lays the panels out on Grafana's grid and draws them with @grafana/ui.

import * as data from '@grafana/data';
import * as ui from '@grafana/ui';
import { TableNG } from '@grafana/ui/unstable';
import { createRoot } from 'react-dom/client';
import { lastValueFrom } from 'rxjs';
import 'uplot/dist/uPlot.min.css';
import { GRID, type Panel, type Picture } from './query.ts';

declare const PICTURE: Picture;

const theme = data.createTheme({ colors: { mode: 'dark' } });
const [from, to] = [data.dateTime(PICTURE.from), data.dateTime(PICTURE.to)];
const timeRange = { from, to, raw: { from, to } };
const { column, row, gap } = GRID;

/** A Grafana server registers the field options. Here, each that the panel sets is taken as it is. */
function fieldOptions({ defaults, overrides }: data.FieldConfigSource) {
  const { custom = {}, ...standard } = defaults;
  const ids = new Set([
    ...Object.keys(standard),
    ...Object.keys(custom).map((key) => `custom.${key}`),
    ...overrides.flatMap(({ properties }) => properties.map(({ id }) => id)),
  ]);
  return new data.FieldConfigOptionsRegistry(() =>
    [...ids].map((id) => ({
      id,
      name: id,
      path: id.replace('custom.', ''),
      isCustom: id.startsWith('custom.'),
      process: data.identityOverrideProcessor,
      shouldApply: (field: data.Field) => field.type !== data.FieldType.time,
      editor: () => null,
      override: () => null,
    })),
  );
}

async function prepare(panel: Panel, answers: data.DataFrameDTO[]): Promise<data.DataFrame[]> {
  if (panel.type === 'row') return [];
  const steps = (panel.transformations ?? []).map(({ id, options }) => {
    const transformer = Object.values(data.standardTransformers).find((known) => known.id === id);
    if (!transformer) throw new Error(`Grafana has no transformation ${id}`);
    return (context: data.DataTransformContext) => transformer.operator(options, context);
  });
  return data.applyFieldOverrides({
    data: await lastValueFrom(data.transformDataFrame(steps, answers.map(data.createDataFrame))),
    fieldConfig: panel.fieldConfig,
    fieldConfigRegistry: fieldOptions(panel.fieldConfig),
    replaceVariables: (text) => text,
    theme,
  });
}

function Body({ panel, frames, ...size }: { panel: Panel; frames: data.DataFrame[]; width: number; height: number }) {
  const note = (text: string) => (
    <div style={{ ...size, display: 'grid', placeItems: 'center', color: theme.colors.text.secondary }}>{text}</div>
  );
  const [frame] = frames;
  if (!frame) return note(panel.fieldConfig.defaults.noValue ?? 'No data');
  switch (panel.type) {
    case 'timeseries':
      return <ui.TimeSeries {...size} frames={frames} timeRange={timeRange} timeZone="utc" legend={panel.options.legend} />;
    case 'table':
      data.cacheFieldDisplayNames(frames);
      return <TableNG {...size} data={frame} />;
    case 'stat': {
      const field = frame.fields[1]!;
      const reducers: [string] = panel.options.reduceOptions.calcs;
      const value = { ...field.display!(data.reduceField({ field, reducers })[reducers[0]]), title: undefined };
      return <ui.BigValue {...panel.options} {...size} value={value} theme={theme} />;
    }
    default:
      return note('Heatmap: not in @grafana/ui, so not drawn here');
  }
}

function Cell({ panel, frames }: { panel: Panel; frames: data.DataFrame[] }) {
  const { x, y, w, h } = panel.gridPos;
  const padding = panel.type === 'timeseries' ? 'md' : 'none';
  return (
    <div style={{ position: 'absolute', left: gap + x * column, top: gap + y * row }}>
      {panel.type === 'row' ? (
        <h4 style={{ margin: 6 }}>{panel.title}</h4>
      ) : (
        <ui.PanelChrome title={panel.title} padding={padding} width={w * column - gap} height={h * row - gap}>
          {(width, height) => <Body panel={panel} frames={frames} width={width} height={height} />}
        </ui.PanelChrome>
      )}
    </div>
  );
}

Promise.all(
  PICTURE.panels.map(async ({ panel, frames }, key) => <Cell key={key} panel={panel} frames={await prepare(panel, frames)} />),
).then((cells) =>
  createRoot(document.getElementById('root')!).render(
    <data.ThemeContext.Provider value={theme}>
      <ui.GlobalStyles />
      {cells}
    </data.ThemeContext.Provider>,
  ),
);
