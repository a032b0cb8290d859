// Writes every generated file. With --check, fails instead if one is out of date.

import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import type { DashboardBuilder } from '@grafana/grafana-foundation-sdk/dashboard';
import { stringify } from 'yaml';
import { ruleGroups } from './alerts.ts';
import { prometheusRule, scaledObject, serviceMonitor } from './kubernetes.ts';
import { overview } from './overview.ts';
import { pool } from './pool.ts';

function json(builder: DashboardBuilder): string {
  const dashboard = builder.build();
  dashboard.panels?.forEach((panel, index) => (panel.id = index + 1));
  // The SDK puts these in a menu by default, where Grafana 12.3 hides them.
  [...(dashboard.links ?? []), ...(dashboard.annotations?.list ?? [])].forEach((control) => delete control.placement);
  return `${JSON.stringify(dashboard, null, 2)}\n`;
}

const yaml = (value: unknown) =>
  `# Generated from dashboards/src by \`npm run generate\`.\n${stringify(value, { lineWidth: 110 })}`;

function manifest(resource: { validate(): void; toJSON(): unknown }): string {
  resource.validate();
  return yaml(resource.toJSON());
}

const files = {
  'dashboards/overview.json': json(overview),
  'dashboards/pool.json': json(pool),
  'deploy/prometheus/alerts.yaml': yaml({ groups: ruleGroups }),
  'deploy/kubernetes/prometheus-rule.yaml': manifest(prometheusRule),
  'deploy/kubernetes/service-monitor.yaml': manifest(serviceMonitor),
  'deploy/kubernetes/scaled-object.yaml': manifest(scaledObject),
};

const { check } = parseArgs({ options: { check: { type: 'boolean' } } }).values;
for (const [path, text] of Object.entries(files)) {
  const file = new URL(`../../${path}`, import.meta.url);
  if (!check) {
    writeFileSync(file, text);
  } else if (!existsSync(file) || readFileSync(file, 'utf8') !== text) {
    console.error(`${path} is stale: run \`npm run generate\` in dashboards/`);
    process.exitCode = 1;
  }
}
