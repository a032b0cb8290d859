// The charts, and the one second that they all read out: the latest, or the one chosen by pointer or keys.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { clock } from "./format";
import { Plot } from "./plot";
import type { Point } from "./report";
import { CHARTS, type Chart } from "./series";
import { nearest, timeline, type Second, type Timeline } from "./timeline";

/** How many seconds each key moves by. */
const KEYS: Record<string, number> = {
  ArrowLeft: -1,
  ArrowRight: 1,
  PageUp: -10,
  PageDown: 10,
  Home: -Infinity,
  End: Infinity,
};

interface Props {
  chart: Chart;
  time: Timeline;
  chosen?: Second;
  choose: (unixMs: number | undefined) => void;
}

function Legend({ chart: { lines, unit }, time, chosen }: Omit<Props, "choose">) {
  const second = chosen ?? time.seconds.at(-1);
  if (second && !second.point) return <p class="legend note">no data for this second</p>;
  const shown = lines.filter(({ rare, field }) => !rare || time.seconds.some(({ point }) => point?.[field]));
  return (
    <p class="legend">
      {shown.map(({ label, field, color, style }) => {
        const value = second?.point?.[field] ?? null;
        return (
          <span class={`${color} ${style ?? ""}`}>
            {label} <b>{value === null ? "–" : unit.readout(value)}</b>{" "}
          </span>
        );
      })}
    </p>
  );
}

function Figure({ chart, time, chosen, choose }: Props) {
  const parent = useRef<HTMLDivElement>(null);
  const plot = useRef<Plot | undefined>(undefined);
  const [focused, setFocused] = useState(false);
  useLayoutEffect(() => {
    const made = (plot.current = new Plot(chart, parent.current!));
    return () => made.destroy();
  }, [chart]);
  useLayoutEffect(() => {
    const draw = () => plot.current?.draw(time);
    const scheme = matchMedia("(prefers-color-scheme: dark)");
    draw();
    scheme.addEventListener("change", draw);
    return () => scheme.removeEventListener("change", draw);
  }, [time]);
  useLayoutEffect(() => plot.current?.mark(chosen?.unixMs), [chosen]);

  const point = (event: PointerEvent) => choose(plot.current?.timeAt(event.clientX));
  const press = (event: KeyboardEvent) => {
    if (event.key === "Escape") choose(undefined);
    const step = KEYS[event.key];
    if (step === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    const last = time.seconds.length - 1;
    const from = chosen ? time.seconds.indexOf(chosen) : last;
    choose(time.seconds[Math.max(0, Math.min(last, from + step))]?.unixMs);
  };
  return (
    <figure aria-label={chart.title}>
      <figcaption aria-live={focused && chosen ? "polite" : "off"} aria-atomic>
        <h3>{chart.title}</h3>
        <time class={chosen ? undefined : "note"}>{chosen ? clock(chosen.unixMs) : "latest"}</time>
        <Legend chart={chart} time={time} chosen={chosen} />
      </figcaption>
      <div
        ref={parent}
        class="plot"
        tabIndex={0}
        role="application"
        aria-label={`${chart.title}. The left and right arrow keys read out each second.`}
        onPointerDown={point}
        onPointerMove={point}
        // A finger leaves as soon as it lifts, so its choice lasts until a tap elsewhere.
        onPointerLeave={(event) => event.pointerType === "mouse" && choose(undefined)}
        onKeyDown={press}
        onFocus={() => setFocused(true)}
        onBlur={(event) => {
          setFocused(false);
          if (!(event.relatedTarget instanceof Element && event.relatedTarget.matches(".plot"))) choose(undefined);
        }}
      />
    </figure>
  );
}

export function Charts({ points, now }: { points: Point[]; now: number }) {
  const time = useMemo(() => timeline(points, now), [points, now]);
  const [wanted, choose] = useState<number | undefined>(undefined);
  const chosen = wanted === undefined ? undefined : time.seconds[nearest(time, wanted)];
  return (
    <section class="card charts">
      {CHARTS.map((chart) => (
        <Figure chart={chart} time={time} chosen={chosen} choose={choose} />
      ))}
    </section>
  );
}
