// The groups that have had the most thread time. A pool that uses no groups shows nothing here.

import { percent, whole } from "./format";
import type { Group, Pool } from "./report";
import { Table } from "./table";

const bar = ({ share }: Group) => (
  <span class="shares" aria-hidden>
    <i class="blue" style={{ width: `${100 * share}%` }} />
  </span>
);

export function Groups({ pool: { groups, stats } }: { pool: Pool }) {
  if (groups.length === 0) return null;
  return (
    <section class="card">
      <header>
        <h3>Heaviest groups</h3>
        <span class="note">{whole(stats.active_groups)} with work now</span>
      </header>
      <Table
        label="Heaviest groups"
        rows={groups}
        columns={[
          { title: "Group", kind: "text", cell: (group) => group.name },
          { title: "", kind: "long", cell: bar },
          { title: "Thread time", kind: "number", cell: (group) => percent(group.share) },
          { title: "Weight", kind: "number", cell: (group) => whole(group.weight) },
          { title: "Running", kind: "number", cell: (group) => whole(group.running) },
          { title: "Queued", kind: "number", cell: (group) => whole(group.queued) },
        ]}
      />
    </section>
  );
}
