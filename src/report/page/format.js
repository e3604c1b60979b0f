export const sum = (items, figure = (item) => item) =>
  items.reduce((total, item) => total + figure(item), 0);

export const most = (items, figure = (item) => item) =>
  items.reduce((top, item) => Math.max(top, figure(item)), 0);

/** Three significant digits. */
export function number(value) {
  const size = Math.abs(value);
  const decimals = size >= 99.95 || size === 0 ? 0 : size >= 9.995 ? 1 : 2;
  return value.toLocaleString("en-US", {
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
  });
}

/** For a figure that may have any size, such as a loss. */
export const significant = (value) =>
  value !== 0 && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e6)
    ? value.toExponential(2)
    : value.toLocaleString("en-US", { maximumSignificantDigits: 4 });

export const rate = (value) =>
  value.toLocaleString("en-US", {
    maximumSignificantDigits: 3,
    notation: value >= 1e6 ? "compact" : "standard",
  });

function scaled(value, base, units) {
  let unit = 0;
  while (Math.abs(value) >= 0.9995 * base ** (unit + 1) && unit + 1 < units.length) {
    unit += 1;
  }
  return `${number(value / base ** unit)} ${units[unit]}`;
}

export const count = (value) => Math.round(value).toLocaleString("en-US");

export const time = (microseconds) => scaled(microseconds, 1000, ["µs", "ms", "s"]);

export const bytes = (value) =>
  Math.abs(value) < 1023 ? `${count(value)} B` : scaled(value, 1024, ["B", "KB", "MB", "GB", "TB"]);

export const flopRate = (value) =>
  scaled(value, 1000, ["FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s", "PFLOP/s"]);

export const flops = (value) => flopRate(value).slice(0, -2);

export const percent = (fraction) =>
  `${(100 * (Number.isFinite(fraction) ? fraction : 0)).toFixed(1)}%`;

export const signed = (format) => (value) => (value > 0 ? "+" : "") + format(value);

export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export const shapes = (sizes) =>
  sizes.length > 0 ? JSON.stringify(sizes).replaceAll(",", ", ") : "";

export const place = ({ file, line, function: name }) => (line > 0 ? `${file}:${line}` : name);

export const shortPlace = (location) =>
  place({ ...location, file: location.file.split("/").at(-1) });

export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");
}
