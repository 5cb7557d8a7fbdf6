// Times, sizes and shares, written as `core/units.py` writes them.

/**
 * @param {number} value
 * @param {number} decimals
 */
function fixed(value, decimals) {
  // Python rounds an exact half to the even digit, and toFixed rounds it up.
  const scaled = value * 10 ** decimals;
  const isHalf = Number.isInteger(value * 2 ** (decimals + 1)) && Math.abs(scaled % 1) === 0.5;
  const rounded = isHalf ? (2 * Math.round(scaled / 2)) / 10 ** decimals : value;
  const [whole, fraction] = rounded.toFixed(decimals).split(".");
  const grouped = whole.replace(/\B(?=(\d{3})+$)/g, ",");
  return fraction ? `${grouped}.${fraction}` : grouped;
}

/**
 * @param {number} spanUs
 * @returns {[string, number]} The unit that suits a span, and the microseconds in it.
 */
function timeUnit(spanUs) {
  if (Math.abs(spanUs) < 999.5) return ["µs", 1];
  return Math.abs(spanUs) < 999_500 ? ["ms", 1e3] : ["s", 1e6];
}

/** @param {number} timeUs */
export function duration(timeUs) {
  if (Number.isNaN(timeUs)) return "–";
  const [unit, scale] = timeUnit(timeUs);
  const value = timeUs / scale;
  if (scale === 1) return `${Math.abs(value) < 10 ? Number(fixed(value, 1)) : fixed(value, 0)} µs`;
  if (Math.abs(value) < 9.995) return `${fixed(value, 2)} ${unit}`;
  return `${fixed(value, Math.abs(value) < 99.95 ? 1 : 0)} ${unit}`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes / 0.9995, 1)) / 3), 3);
  const value = bytes / 1000 ** power;
  const decimals = power === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${fixed(value, decimals)} ${["B", "kB", "MB", "GB"][power]}`;
}

/** @param {number} fraction */
export function share(fraction) {
  if (fraction > 0 && fraction < 0.001) return "<0.1%";
  if (fraction >= 0.9995 && fraction <= 1) return "100%";
  const needsDecimal = (fraction > 0 && fraction < 0.0995) || (fraction >= 0.995 && fraction < 1);
  return `${fixed(fraction * 100, needsDecimal ? 1 : 0)}%`;
}

/**
 * @param {number} amount
 * @param {string} noun
 */
export function count(amount, noun) {
  const written = fixed(amount, Number.isInteger(amount) || amount >= 100 ? 0 : 1);
  return `${written} ${amount === 1 ? noun : `${noun}s`}`;
}

/**
 * Round offsets in a range, at least a microsecond apart, each with its label.
 * @param {number} fromUs
 * @param {number} toUs
 * @param {number} most
 */
export function ticks(fromUs, toUs, most) {
  const roughUs = Math.max((toUs - fromUs) / Math.max(most, 1), 1);
  const power = 10 ** Math.floor(Math.log10(roughUs));
  const stepUs = power * ([1, 2, 5].find((factor) => power * factor >= roughUs) ?? 10);
  const [unit, scale] = timeUnit(Math.max(Math.abs(fromUs), Math.abs(toUs)));
  const decimals = Math.max(Math.ceil(Math.log10(scale / stepUs) - 1e-9), 0);
  const found = [];
  for (let at = Math.ceil(fromUs / stepUs) * stepUs; at <= toUs; at += stepUs) {
    found.push({ at, label: at ? `${fixed(at / scale, decimals)} ${unit}` : "0" });
  }
  return found;
}
