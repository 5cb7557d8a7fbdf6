// Reads what `packing.py` wrote.

/** @import { Detail, Numbers } from "./types" */

const HEADER_BYTES = 8;
const ARRAYS = {
  u1: Uint8Array,
  i1: Int8Array,
  i2: Int16Array,
  i4: Int32Array,
  f4: Float32Array,
  f8: Float64Array,
};

/** @param {Uint8Array} bytes */
export function inflate(bytes) {
  const stream = new Blob([/** @type {BlobPart} */ (bytes)]).stream();
  return new Response(stream.pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
}

/** @param {string} text */
export function fromBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

/** @param {Numbers} steps */
function runningTotal(steps) {
  const totals = new Float64Array(steps.length);
  for (let i = 0, total = 0; i < steps.length; i++) totals[i] = total += steps[i];
  return totals;
}

/**
 * @param {Uint8Array} packed
 * @returns {Promise<any>}
 */
export async function unpack(packed) {
  const buffer = await inflate(packed);
  const textBytes = new DataView(buffer).getUint32(0, true);
  const text = new TextDecoder().decode(new Uint8Array(buffer, HEADER_BYTES, textBytes));
  const { strings, document } = JSON.parse(text);

  /** @param {any} value */
  function withArrays(value) {
    if (value === null || typeof value !== "object") return value;
    if (!value.$array) {
      for (const key of Object.keys(value)) value[key] = withArrays(value[key]);
      return value;
    }
    const kind = ARRAYS[/** @type {keyof typeof ARRAYS} */ (value.$array)];
    const stored = new kind(buffer, HEADER_BYTES + textBytes + value.offset, value.length);
    const numbers = value.steps ? runningTotal(stored) : stored;
    return value.texts ? Array.from(numbers, (number) => strings[number]) : numbers;
  }
  return withArrays(document);
}

/**
 * Tracks travel as gaps and lengths.
 * @param {Detail} detail
 */
export function addStarts(detail) {
  for (const track of detail.tracks) {
    track.start = new Float64Array(track.length.length);
    for (let i = 0, end = 0; i < track.start.length; i++) {
      track.start[i] = end + track.gap[i];
      end = track.start[i] + track.length[i];
    }
  }
  return detail;
}
