// Writes figures for people.
/* exported compact, exact, perSecond, percent, latency, span, bytes, timeOfDay, plural, capacityTone, sum */

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const EXACT = new Intl.NumberFormat("en", { maximumFractionDigits: 6 });

/** @param {number} number */
const compact = (number) => COMPACT.format(number).replace("K", "k");

/** @param {number} number */
const exact = (number) => EXACT.format(number);

/** @param {number} rate */
const perSecond = (rate) => `${compact(rate)}/s`;

/** @param {number} share */
const percent = (share) => `${Math.round(100 * share)}%`;

/** @type {(amount: number, units: [number, string][]) => string} */
const inUnits = (amount, units) => {
  const [size, unit] = units.findLast(([size]) => amount >= size * 0.9995) ?? units[0];
  return `${Number((amount / size).toPrecision(3))} ${unit}`;
};

/** @param {number | null} seconds */
const latency = (seconds) =>
  seconds === null ? "–" : inUnits(seconds, [[1e-9, "ns"], [1e-6, "µs"], [1e-3, "ms"], [1, "s"]]);

/** @param {number} count */
const bytes = (count) => inUnits(count, [[1, "B"], [1e3, "kB"], [1e6, "MB"], [1e9, "GB"]]);

/** @param {number} millis */
function span(millis) {
  const seconds = Math.floor(millis / 1000);
  const [minutes, hours, days] = [60, 3600, 86400].map((size) => Math.floor(seconds / size));
  if (days > 0) return `${days}d ${hours % 24}h`;
  if (hours > 0) return `${hours}h ${minutes % 60}m`;
  return minutes > 0 ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

/** @param {number} millis */
const timeOfDay = (millis) => new Date(millis).toLocaleTimeString("en-GB");

/** @type {(count: number, noun: string) => string} */
const plural = (count, noun) => `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * A spout's time includes waiting for its source, so a busy one is no cause for alarm.
 * @type {(capacity: number, isSpout: boolean) => string}
 */
const capacityTone = (capacity, isSpout) => (isSpout || capacity < 0.6 ? "blue" : capacity < 0.8 ? "amber" : "red");

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
