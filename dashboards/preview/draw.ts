// Draws a dashboard's JSON with Grafana's own components, from a live Prometheus, into a PNG.
//
//   npm run draw -- ../pool.json pool.png --pool mail --prometheus http://127.0.0.1:9090

import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import { chromium } from 'playwright-core';
import { answer, GRID, type Panel, type Picture } from './query.ts';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    prometheus: { type: 'string', default: 'http://127.0.0.1:9090' },
    pool: { type: 'string', default: 'mail' },
    minutes: { type: 'string', default: '5' },
    browser: { type: 'string', default: '/usr/bin/chromium' },
  },
});
const [dashboard, output] = positionals;
if (!dashboard || !output) throw new Error('usage: npm run draw -- DASHBOARD.json PICTURE.png [--pool NAME]');

const to = Date.now();
const view = { ...values, to, from: to - Number(values.minutes) * 60_000 };
const panels: Panel[] = JSON.parse(readFileSync(dashboard, 'utf8')).panels;
const picture: Picture = {
  ...view,
  panels: await Promise.all(panels.map(async (panel) => ({ panel, frames: await answer(panel, view) }))),
};

const bundle = await build({
  entryPoints: [new URL('page.tsx', import.meta.url).pathname],
  bundle: true,
  write: false,
  outdir: 'unused',
  loader: { '.ttf': 'dataurl' },
  define: { 'process.env.NODE_ENV': '"production"', PICTURE: JSON.stringify(picture) },
});

const browser = await chromium.launch({ executablePath: values.browser });
try {
  const rows = Math.max(...panels.map(({ gridPos }) => gridPos.y + gridPos.h));
  const page = await browser.newPage({ viewport: { width: 24 * GRID.column + GRID.gap, height: rows * GRID.row + GRID.gap } });
  page.on('pageerror', (error) => {
    console.error(error);
    process.exitCode = 1;
  });
  await page.goto(new URL('page.html', import.meta.url).href);
  for (const file of bundle.outputFiles.toReversed()) {
    await (file.path.endsWith('.css') ? page.addStyleTag({ content: file.text }) : page.addScriptTag({ content: file.text }));
  }
  await page.waitForSelector('.uplot canvas');
  await page.screenshot({ path: output });
} finally {
  await browser.close();
}
