// Polls its own address for JSON and draws it. Text from the service only ever becomes text nodes.

/**
 * @typedef {"threads" | "active" | "core_threads" | "max_threads" | "queued"} Level
 * @typedef {"accepted" | "completed" | "rejected" | "dropped" | "failed"} Count
 * @typedef {Level | "queue_capacity" | `${Exclude<Count, "accepted">}_per_second` | `${"wait" | "run"}_${"mean" | "p95"}_seconds`} Field
 * @typedef {Record<Field, number | null> & {uptime_ms: number}} Point
 * @typedef {Record<Level | Count | "spare_threads" | "peak_queued" | "oldest_queued_seconds" | "blocked_submitters" | "stuck" | "utilization", number>
 *   & {state: string, queue_capacity: number | null}} Stats
 * @typedef {{name: string | null, location: string, age_seconds: number, thread: string, trace_id: string | null}} Task
 * @typedef {{seconds_ago: number, threads: number, queued: number, call_sites: (Task & {tasks: number})[]}} Saturation
 * @typedef {{id: number, name: string, settings: Record<string, string>, stats: Stats, running: (Task & {stuck: boolean})[],
 *   last_saturation: Saturation | null, history: Point[]}} Pool
 * @typedef {{started_unix_ms: number, uptime_ms: number, total_pools: number, pools_per_page: number, pools: Pool[]}} Report
 * @typedef {{label: string, field: Field, color: string, style?: "area" | "limit"}} Line
 * @typedef {{title: string, format: (value: number) => string, lines: Line[]}} Chart
 */

const WINDOW_MS = 120_000;
const SHORTEST_WINDOW_MS = 30_000;

const whole = new Intl.NumberFormat("en").format;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

/** @param {number} seconds */
function duration(seconds) {
  if (seconds === 0) return "0";
  /** @type {[number, number, string][]} From how many seconds a unit is used, its size and its name. */
  const units = [[7200, 3600, "h"], [120, 60, "min"], [0.9995, 1, "s"], [0.0009995, 1e-3, "ms"]];
  const [, size, unit] = units.find(([from]) => seconds >= from) ?? [0, 1e-6, "µs"];
  return `${compact(seconds / size)} ${unit}`;
}

/** @type {(title: string, of: "wait" | "run", color: string) => Chart} */
const latencyChart = (title, of, color) => ({ title, format: duration, lines: [
  { label: "mean", field: `${of}_mean_seconds`, color, style: "area" },
  { label: "p95 ≈", field: `${of}_p95_seconds`, color: "grey" },
] });

/** @type {Chart[]} */
const CHARTS = [
  { title: "Threads", format: compact, lines: [
    { label: "active", field: "active", color: "blue", style: "area" },
    { label: "alive", field: "threads", color: "teal" },
    { label: "core", field: "core_threads", color: "grey", style: "limit" },
    { label: "max", field: "max_threads", color: "red", style: "limit" },
  ] },
  { title: "Queue", format: compact, lines: [
    { label: "queued", field: "queued", color: "violet", style: "area" },
    { label: "capacity", field: "queue_capacity", color: "red", style: "limit" },
  ] },
  { title: "Tasks per second", format: compact, lines: [
    { label: "completed", field: "completed_per_second", color: "teal", style: "area" },
    { label: "failed", field: "failed_per_second", color: "red" },
  ] },
  { title: "Rejections per second", format: compact, lines: [
    { label: "rejected", field: "rejected_per_second", color: "amber", style: "area" },
    { label: "dropped", field: "dropped_per_second", color: "red" },
  ] },
  latencyChart("Queue wait", "wait", "violet"),
  latencyChart("Run time", "run", "blue"),
];

/** @type {(tag: string, className?: string, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/** @type {(tag: string, attributes: Record<string, string>) => SVGElement} */
function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Replaces what is in `parent`, unless nothing changed or the reader is selecting text in it to copy.
 * @type {(parent: HTMLElement, ...children: HTMLElement[]) => void}
 */
function fill(parent, ...children) {
  const selection = getSelection();
  if (selection && !selection.isCollapsed && parent.contains(selection.anchorNode)) return;
  const same = parent.children.length === children.length && children.every((child, i) => child.isEqualNode(parent.children[i]));
  if (!same) parent.replaceChildren(...children);
}

/** The least round number that is not below `value` and halves neatly. @param {number} value */
function axisTop(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 5, 6, 8].find((step) => step * power >= value) ?? 10);
}

/** @type {(chart: Chart, points: Point[], now: number, span: number) => HTMLElement} */
function drawChart({ title, format, lines }, points, now, span) {
  const peak = (/** @type {Line[]} */ some) => Math.max(0, ...some.flatMap(({ field }) => points.map((point) => point[field] ?? 0)));
  const floor = format === duration ? 1e-5 : 2;
  const highest = Math.max(floor, peak(lines.filter((line) => line.style !== "limit")));
  // A limit far above the data would flatten it. The legend still gives its value.
  const shown = lines.filter((line) => line.style !== "limit" || peak([line]) <= 50 * highest);
  const top = axisTop(Math.max(highest, peak(shown)));

  const svg = shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": title });
  svg.append(shape("path", { class: "grid", d: "M0,0H100M0,50H100M0,100H100" }));
  for (const { field, color, style } of shown.toReversed()) {
    /** @type {[number, number][][]} A second in which no task finished has no time, and breaks the line. */
    const runs = [[]];
    for (const point of points) {
      const value = point[field];
      if (value === null) runs.push([]);
      else runs[runs.length - 1].push([100 - (100 * (now - point.uptime_ms)) / span, 100 - (100 * value) / top]);
    }
    const drawn = runs.filter((run) => run.length > 0);
    const area = drawn.map((run) => `M${run[0][0]},100L${run.join("L")}V100Z`).join("");
    if (style === "area") svg.append(shape("path", { class: `area ${color}`, d: area }));
    const d = drawn.map((run) => `M${run.join("L")}h0`).join("");
    svg.append(shape("path", { class: style === "limit" ? `limit ${color}` : color, d }));
  }

  /** @type {(axis: string, text: string, position: string) => HTMLElement} */
  const tick = (axis, text, position) => Object.assign(element("span", axis, text), { style: position });
  const legend = lines.map(({ label, field, color, style }) => {
    const value = points.at(-1)?.[field] ?? null;
    return element("span", color, `${style === "limit" ? "┄" : "●"} ${label} `, element("b", "", value === null ? "–" : format(value)));
  });
  return element("figure", "",
    element("figcaption", "", element("h3", "", title), ...legend),
    element("div", "plot", svg,
      ...[1, 0.5, 0].map((share) => tick("y", format(top * share), `top: ${100 - 100 * share}%`)),
      tick("x", `${duration(Math.round(span / 1000))} ago`, "left: 0"),
      tick("x", "now", "right: 0")));
}

/** @param {Stats} stats */
function drawNumbers(stats) {
  /** @type {(label: string, value: string, remark?: string, color?: string) => HTMLElement} */
  const number = (label, value, remark = "", color = "") =>
    element("div", "", element("dt", "", label), element("dd", "", element("b", color, value), element("small", "", remark)));
  /** @type {(label: string, count: number, color: string) => HTMLElement} */
  const trouble = (label, count, color) => number(label, whole(count), "", count > 0 ? color : "");
  return [
    number("Threads", whole(stats.threads - stats.spare_threads),
      `of ${whole(stats.max_threads)}${stats.spare_threads > 0 ? `, and ${whole(stats.spare_threads)} spare` : ""}`),
    number("Active", whole(stats.active)),
    number("Queued", whole(stats.queued), stats.queue_capacity === null ? "unbounded" : `of ${compact(stats.queue_capacity)}`),
    number("Oldest queued", duration(stats.oldest_queued_seconds)),
    number("Utilisation, 15 s", `${Math.round(100 * stats.utilization)}%`),
    number("Accepted", whole(stats.accepted)),
    number("Completed", whole(stats.completed)),
    trouble("Rejected", stats.rejected, "amber"),
    trouble("Dropped", stats.dropped, "red"),
    trouble("Failed", stats.failed, "red"),
  ];
}

/** @param {Pool} pool */
function drawHeading({ name, stats, settings }) {
  const alarms = [
    stats.stuck > 0 && element("span", "badge red", `${whole(stats.stuck)} stuck`),
    stats.blocked_submitters > 0 && element("span", "badge amber", `${whole(stats.blocked_submitters)} waiting for room`),
  ];
  const summary = `core ${settings.core_threads} · max ${settings.max_threads} · queue ${settings.queue_capacity} · ${settings.rejection_policy}`;
  return [
    element("h2", "", name),
    element("span", `badge state ${stats.state}`, stats.state),
    ...alarms.filter((alarm) => alarm !== false),
    element("span", "note", summary),
  ];
}

/**
 * A table of tasks between the given columns, or nothing if there are none.
 * @template {Task & {stuck?: boolean}} T
 * @param {T[]} tasks
 * @param {[string, (task: T) => string][]} ownColumns
 * @param {[string, (task: T) => string]} lastColumn
 */
function drawTasks(tasks, ownColumns, lastColumn) {
  /** @type {[string, (task: T) => string][]} */
  const columns = [...ownColumns, ["Task", (task) => task.name ?? "(unnamed)"], ["Submitted at", (task) => task.location], lastColumn];
  if (tasks.some((task) => task.trace_id)) columns.push(["Trace", (task) => task.trace_id ?? ""]);
  const rows = tasks.map((task) => element("tr", task.stuck ? "red" : "", ...columns.map(([, cell]) => element("td", "", cell(task)))));
  const head = element("tr", "", ...columns.map(([title]) => element("th", "", title)));
  return rows.length === 0 ? [] : [element("table", "", element("thead", "", head), element("tbody", "", ...rows))];
}

/** One pool's part of the page. Its containers last, so that what is open or scrolled stays so. */
class Card {
  /** @type {Point[]} */
  points = [];
  heading = element("header");
  numbers = element("dl", "numbers");
  charts = element("div", "charts");
  runningNote = element("span", "note");
  running = element("div", "rows tasks");
  saturationNote = element("span", "note");
  saturation = element("div", "rows saturation");
  settings = element("dl", "settings");
  root = element("section", "pool", this.heading, this.numbers, this.charts,
    element("div", "lists",
      element("div", "", element("header", "", element("h3", "", "Running tasks"), this.runningNote), this.running),
      element("div", "", element("header", "", element("h3", "", "Last saturation"), this.saturationNote), this.saturation)),
    element("details", "", element("summary", "", "All settings"), this.settings));

  /** @param {Pool} pool @param {number} uptime */
  update(pool, uptime) {
    const { stats, running, last_saturation: saturation } = pool;
    this.points = [...this.points, ...pool.history].filter((point) => point.uptime_ms >= uptime - WINDOW_MS);
    const now = this.points.at(-1)?.uptime_ms ?? uptime;
    const span = Math.max(SHORTEST_WINDOW_MS, now - (this.points[0]?.uptime_ms ?? now));

    fill(this.heading, ...drawHeading(pool));
    fill(this.numbers, ...drawNumbers(stats));
    fill(this.charts, ...CHARTS.map((chart) => drawChart(chart, this.points, now, span)));

    const cut = running.length === 100 && stats.active > 100;
    this.runningNote.textContent = running.length === 0 ? "none" : cut ? `the oldest 100 of ${whole(stats.active)}` : "oldest first";
    fill(this.running, ...drawTasks(running,
      [["Running for", (task) => duration(task.age_seconds) + (task.stuck ? ", stuck" : "")]], ["Thread", (task) => task.thread]));

    this.saturationNote.textContent = saturation
      ? `${duration(Math.ceil(saturation.seconds_ago))} ago, with ${whole(saturation.threads)} threads and ${whole(saturation.queued)} queued`
      : "never";
    fill(this.saturation, ...drawTasks(saturation?.call_sites ?? [],
      [["Workers held", (site) => whole(site.tasks)]], ["Longest", (site) => duration(site.age_seconds)]));

    fill(this.settings, ...Object.entries(pool.settings).map(([key, value]) =>
      element("div", "", element("dt", "", key), element("dd", "", value))));
  }
}

/** @type {Map<number, Card>} */
const cards = new Map();
/** @type {{report: Report, at: Date} | undefined} */
let latest;

/**
 * The page's own address with these parameters, so that it works wherever it is mounted.
 * @param {Record<string, string | number>} parameters
 */
function address(parameters) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(parameters)) query.set(name, String(value));
  return `${location.origin}${location.pathname}?${query}`;
}

/** @param {Report} report */
function drawLinks({ pools, total_pools: total, pools_per_page: step }) {
  /** @type {(text: string, parameters: Record<string, string | number>) => HTMLElement} */
  const link = (text, parameters) => Object.assign(element("a", "", text), { href: address(parameters) });
  const offset = Number(new URLSearchParams(location.search).get("offset")) || 0;
  const end = offset + pools.length;
  return [
    pools.length > 0 && pools.length < total && element("span", "note", `pools ${whole(offset + 1)} to ${whole(end)} of ${whole(total)}`),
    offset > 0 && link("previous", { offset: Math.max(0, offset - step) }),
    end < total && link("next", { offset: end }),
    link("JSON", { format: "json" }),
  ].filter((part) => part !== false);
}

/** @param {Report} report */
function show(report) {
  fill(byId("links"), ...drawLinks(report));
  for (const [id, card] of cards) {
    if (report.pools.some((pool) => pool.id === id)) continue;
    card.root.remove();
    cards.delete(id);
  }
  for (const pool of report.pools) {
    const card = cards.get(pool.id) ?? new Card();
    if (!cards.has(pool.id)) byId("pools").append(card.root);
    cards.set(pool.id, card);
    card.update(pool, report.uptime_ms);
  }
  byId("no-pools").hidden = cards.size > 0;
}

/** @param {{after?: number}} parameters @returns {Promise<Report>} */
async function load(parameters) {
  const response = await fetch(address({ format: "json", ...parameters }), { signal: AbortSignal.timeout(4000) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

async function refresh() {
  let report = await load(latest ? { after: latest.report.uptime_ms } : {});
  if (latest && latest.report.started_unix_ms !== report.started_unix_ms) {
    report = await load({});
    show({ ...report, pools: [] });
  }
  latest = { report, at: new Date() };
  return report;
}

async function poll() {
  const report = await refresh().catch(() => undefined);
  setTimeout(poll, 1000);
  document.body.classList.toggle("stale", !report);
  byId("connection").textContent = `${location.host} · ${report ? "live" : "not answering"}`;
  byId("gone").hidden = Boolean(report);
  const shownSince = latest ? ` These numbers are from ${latest.at.toLocaleTimeString()}.` : "";
  if (report) show(report);
  else byId("gone").textContent = `The service has gone away.${shownSince} Trying again every second.`;
}

poll();
