// Chooses the view, and holds it still while the reader needs it to be.

import { render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { poolKey } from "./address";
import { Detail } from "./detail";
import { follow, type Feed, type Snapshot } from "./feed";
import { Header, Notices } from "./header";
import { Overview } from "./overview";
import { isWhole } from "./report";
import { useSelecting } from "./selection";

function View({ snapshot: { report, points } }: { snapshot: Snapshot }) {
  if (poolKey === null) return <Overview report={report} />;
  const pool = report.pools.find(isWhole);
  if (pool) return <Detail pool={pool} points={points} now={report.unix_ms} />;
  return <p class="card">The service has no pool “{poolKey}” now. It may have closed.</p>;
}

function title({ latest, failure }: Feed): string {
  const troubled = latest?.report.troubled_pools ?? 0;
  const subject = poolKey === null ? troubled > 0 && `${troubled} to look at` : latest?.report.pools[0]?.name;
  return [failure && "no answer", subject, "crewpool"].filter(Boolean).join(" · ");
}

function Page() {
  const [feed, setFeed] = useState<Feed>({});
  const [paused, setPaused] = useState(false);
  const selecting = useSelecting();
  useEffect(() => void follow(setFeed), []);
  useEffect(() => void (document.title = title(feed)), [feed]);

  // Polling goes on meanwhile, so that the charts have no hole afterwards.
  const shown = useRef(feed.latest);
  if (!shown.current || (!paused && selecting === "no")) shown.current = feed.latest;
  const snapshot = shown.current;
  // A click is too short to be worth announcing, unless it has held back an answer.
  const held = paused ? "by_button" : selecting === "selected" || snapshot !== feed.latest ? "by_selection" : undefined;

  // The list of running tasks keeps changing its length, which must not pull the page from under the reader.
  document.body.style.minHeight = `${Math.floor(scrollY) + innerHeight}px`;

  const toggle = () => {
    getSelection()?.removeAllRanges();
    setPaused(!paused && selecting !== "selected");
  };
  return (
    <>
      <Header report={snapshot?.report} failure={feed.failure} held={held} toggle={toggle} />
      {snapshot && (
        <main class={feed.failure ? "stale" : undefined}>
          <Notices snapshot={snapshot} />
          <View snapshot={snapshot} />
        </main>
      )}
    </>
  );
}

render(<Page />, document.getElementById("page")!);
