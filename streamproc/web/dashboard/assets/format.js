// Numbers and times as the page writes them. No value is a dash.

const NONE = "–";

function numbers(options, unit = "") {
  const format = new Intl.NumberFormat("en", { signDisplay: "negative", ...options });
  return (value) => (value == null || Number.isNaN(value) ? NONE : format.format(value) + unit);
}

const decimals = (digits) => ({ minimumFractionDigits: digits, maximumFractionDigits: digits });

export const whole = numbers(decimals(0));
export const plain = numbers({ maximumFractionDigits: 3 });
export const compact = numbers({ notation: "compact", maximumSignificantDigits: 3 });
export const fixed2 = numbers(decimals(2));
export const fixed3 = numbers(decimals(3));
export const bits = numbers(decimals(2), " bits");
export const percent = numbers({ style: "percent", ...decimals(1) });
export const wholePercent = numbers({ style: "percent", ...decimals(0) });
export const amount = numbers({
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

const TIME_PARTS = {
  weekday: { weekday: "short" },
  date: { day: "numeric", month: "short" },
  year: { year: "numeric" },
  minute: { hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
  second: { second: "2-digit" },
};

/** `times(["date", "minute"], zone)` writes Unix seconds; in the browser's zone if none is given. */
export function times(parts, timeZone) {
  const options = Object.assign({ timeZone }, ...parts.map((part) => TIME_PARTS[part]));
  const format = new Intl.DateTimeFormat("en-GB", options);
  return (seconds) => format.format(seconds * 1000);
}
