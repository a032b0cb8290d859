// Numbers and times as text.

const numbers = (options: Intl.NumberFormatOptions) => new Intl.NumberFormat("en", options).format;
const threeDigits = numbers({ maximumSignificantDigits: 3 });
const abbreviated = numbers({ notation: "compact", maximumSignificantDigits: 3 });

export const whole = numbers({ maximumFractionDigits: 0 });
export const percent = numbers({ style: "percent" });

/** Keeps the fraction of a small number. */
export const amount = (value: number) => (value < 100 ? threeDigits(value) : whole(value));

/** For an axis, where there is room for about six characters. */
export const short = (value: number) => (value < 100_000 ? amount(value) : abbreviated(value));

export const plural = (count: number, noun: string) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

const UNITS = [
  { from: 172_800, seconds: 86_400, name: "d" },
  { from: 7200, seconds: 3600, name: "h" },
  { from: 120, seconds: 60, name: "min" },
  { from: 0.9995, seconds: 1, name: "s" },
  { from: 0.0009995, seconds: 1e-3, name: "ms" },
  { from: 1e-9, seconds: 1e-6, name: "µs" },
];

export function duration(seconds: number): string {
  const unit = UNITS.find(({ from }) => seconds >= from);
  return unit ? `${threeDigits(seconds / unit.seconds)} ${unit.name}` : "0";
}

export const ago = (seconds: number) => `${duration(Math.max(1, Math.round(seconds)))} ago`;

/** The time of day in the browser's zone. */
export const clock = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" }).format;

/** Says how long ago too, since a time of day alone could be any day's. */
export const moment = (unixMs: number, nowMs: number) => `${clock(unixMs)}, ${ago((nowMs - unixMs) / 1000)}`;
