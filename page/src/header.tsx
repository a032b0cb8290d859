// What concerns the whole service: the connection, a restart and a refused settings edit.

import { address, poolKey } from "./address";
import type { Failure, Snapshot } from "./feed";
import { clock, moment } from "./format";
import type { Report } from "./report";

function explain(failure: Failure): string {
  switch (failure.kind) {
    case "offline":
      return "This browser is offline, so it cannot tell how the service is.";
    case "timeout":
      return "The service is not answering in time.";
    case "unreachable":
      return "The service cannot be reached. It has stopped, or the network to it is down.";
    case "not_json":
      return "Something other than the service answered, such as a sign-in page. Reload this page.";
    case "http":
      return [401, 403].includes(failure.status)
        ? `Access was refused with HTTP ${failure.status}. Reload this page to sign in.`
        : `The request failed with HTTP ${failure.status}.`;
  }
}

interface HeaderProps {
  report?: Report;
  failure?: Failure;
  held?: "by_button" | "by_selection";
  toggle: () => void;
}

function Liveness({ report, failure, held }: Omit<HeaderProps, "toggle">) {
  const [color, text] = failure
    ? ["red", "not live"]
    : !report
      ? ["grey", "connecting"]
      : held
        ? ["amber", held === "by_button" ? `frozen at ${clock(report.unix_ms)}` : "frozen for selection"]
        : ["green", "live"];
  return (
    <span role="status" class={`badge ${color}`}>
      {text}
    </span>
  );
}

export function Header({ report, failure, held, toggle }: HeaderProps) {
  return (
    <header id="top">
      <div class="bar">
        <h1>{poolKey === null ? "crewpool" : <a href={address({ pool: null })}>← All pools</a>}</h1>
        <Liveness report={report} failure={failure} held={held} />
        <button onClick={toggle}>{held ? "Resume" : "Freeze"}</button>
      </div>
      {failure && (
        <p role="alert" class="alert">
          {explain(failure)} {report && `These numbers are from ${clock(report.unix_ms)}.`} Trying again every second.
        </p>
      )}
    </header>
  );
}

export function Notices({ snapshot: { report, restarted } }: { snapshot: Snapshot }) {
  const started = moment(report.started_unix_ms, report.unix_ms);
  return (
    <>
      <p class="service note">
        {location.host} · started at {started} · <a href={address({ format: "json", offset: null })}>JSON</a>
      </p>
      {restarted && (
        <p class="notice amber">
          <b>The service restarted at {started}.</b> Its counts began again from 0.
        </p>
      )}
      {report.refused_reloads.map(({ unix_ms, error }) => (
        <p class="notice amber" key={unix_ms}>
          <b>A settings edit was refused at {moment(unix_ms, report.unix_ms)}.</b> The pools keep their earlier
          settings.
          <code>{error}</code>
        </p>
      ))}
    </>
  );
}
