// One pool. The list whose length keeps changing comes last, so that the rest stays in place.

import { Badges, Verdict } from "./badges";
import { Charts } from "./charts";
import { Cores, Explanation, WhereTimeGoes } from "./diagnosis";
import { moment } from "./format";
import { Groups } from "./groups";
import { Levels, Outcomes } from "./numbers";
import type { Point, Pool } from "./report";
import { Schedules } from "./schedules";
import { LastSaturation, RunningTasks } from "./tasks";

function Settings({ pool: { settings, settings_changed_unix_ms: changed }, now }: { pool: Pool; now: number }) {
  return (
    <details class="card">
      <summary>
        <h3>Settings</h3>
        <span class="note">
          core {settings.core_threads} · max {settings.max_threads} · queue {settings.queue_capacity} ·{" "}
          {settings.rejection_policy}
          {changed !== null && ` · changed at ${moment(changed, now)}`}
        </span>
      </summary>
      <dl class="settings">
        {Object.entries(settings).map(([key, value]) => (
          <div>
            <dt>{key}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
    </details>
  );
}

export function Detail({ pool, points, now }: { pool: Pool; points: Point[]; now: number }) {
  return (
    <>
      {pool.undeclared && (
        <p class="notice amber">
          <b>This pool is no longer in the settings file.</b> It keeps its last settings until the service restarts, and
          will then be gone.
        </p>
      )}
      <section class="card">
        <header>
          <h2>{pool.name}</h2>
          <Verdict pool={pool} />
          <Badges pool={pool} period=" in the last minute" />
        </header>
        <Explanation diagnosis={pool.diagnosis} />
        <dl class="numbers">
          <Levels stats={pool.stats} />
          <Cores cpu={pool.diagnosis.cpu} />
        </dl>
      </section>
      <Charts points={points} now={now} />
      <WhereTimeGoes diagnosis={pool.diagnosis} />
      <Groups pool={pool} />
      <Outcomes stats={pool.stats} />
      <Settings pool={pool} now={now} />
      <Schedules pool={pool} />
      <LastSaturation saturation={pool.last_saturation} now={now} />
      <RunningTasks pool={pool} />
    </>
  );
}
