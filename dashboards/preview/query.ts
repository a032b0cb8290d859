// Does the job of Grafana's Prometheus data source: variables in, data frames out.

import type { DataFrameDTO, DataTransformerConfig, FieldConfigSource } from '@grafana/data';

export interface Panel {
  type: 'row' | 'stat' | 'table' | 'timeseries' | 'heatmap';
  title: string;
  gridPos: { x: number; y: number; w: number; h: number };
  targets?: { refId: string; expr: string; instant?: boolean; legendFormat?: string }[];
  fieldConfig: FieldConfigSource;
  transformations?: DataTransformerConfig[];
  // Each kind of panel has its own.
  options: any;
}

/** The pixels in a unit of `gridPos`, and between panels. */
export const GRID = { column: 62, row: 38, gap: 8 };

interface View {
  prometheus: string;
  pool: string;
  from: number;
  to: number;
}

export interface Picture extends View {
  panels: { panel: Panel; frames: DataFrameDTO[] }[];
}

type Point = [number, string];
interface Series {
  metric: Record<string, string>;
  value?: Point;
  values?: Point[];
}

const STEP_SECONDS = 2;

async function run(expr: string, instant: boolean, view: View): Promise<Series[]> {
  const variables: Record<string, string> = { pool: view.pool, __rate_interval: '20s' };
  const query = expr.replaceAll(/\$(\w+)/g, (_, name: string) => variables[name] ?? '.+');
  const [start, end] = [String(view.from / 1000), String(view.to / 1000)];
  const body = new URLSearchParams({ query, start, end, time: end, step: String(STEP_SECONDS) });
  const response = await fetch(`${view.prometheus}/api/v1/${instant ? 'query' : 'query_range'}`, { method: 'POST', body });
  if (!response.ok) throw new Error(`${query}: ${await response.text()}`);
  return (await response.json()).data.result;
}

function tableFrame(refId: string, found: Series[]): DataFrameDTO {
  const labels = Object.keys(found[0]?.metric ?? {});
  return {
    refId,
    fields: [
      ...labels.map((name) => ({ name, values: found.map(({ metric }) => metric[name]), config: { unit: 'string' } })),
      { name: `Value #${refId}`, values: found.map(({ value }) => Number(value?.[1])) },
    ],
  };
}

function seriesFrame(refId: string, legend: string, { metric, value, values }: Series): DataFrameDTO {
  const points = values ?? (value ? [value] : []);
  const displayNameFromDS = legend.replaceAll(/{{(\w+)}}/g, (_, label: string) => metric[label] ?? '');
  return {
    refId,
    fields: [
      { name: 'Time', values: points.map(([time]) => time * 1000), config: { interval: STEP_SECONDS * 1000 } },
      { name: 'Value', values: points.map(([, text]) => Number(text)), config: { displayNameFromDS } },
    ],
  };
}

export async function answer(panel: Panel, view: View): Promise<DataFrameDTO[]> {
  const frames = (panel.targets ?? []).map(async ({ refId, expr, instant = false, legendFormat = '' }) => {
    const found = await run(expr, instant, view);
    if (panel.type === 'table') return found.length > 0 ? [tableFrame(refId, found)] : [];
    return found.map((series) => seriesFrame(refId, legendFormat, series));
  });
  return (await Promise.all(frames)).flat();
}
