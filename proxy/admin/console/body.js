// Makes a request's body readable. It is never parsed, which could hide a repeated key.

const BYTES_A_LINE = matchMedia("(max-width: 720px)").matches ? 8 : 16;

/** @typedef {{text: string, how: string}} Reading */

/** @param {Uint8Array} bytes */
const latin1 = (bytes) => Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");

/** @param {Uint8Array} bytes */
function isBinary(bytes) {
  const controls = bytes.filter((byte) => byte < 9 || (byte > 13 && byte < 32));
  return controls.includes(0) || controls.length * 20 > bytes.length;
}

/** @param {Uint8Array} bytes */
function hexDump(bytes) {
  const lines = [];
  for (let start = 0; start < bytes.length; start += BYTES_A_LINE) {
    const line = bytes.subarray(start, start + BYTES_A_LINE);
    const hex = Array.from(line, (byte) => byte.toString(16).padStart(2, "0")).join(" ");
    lines.push(`${hex.padEnd(3 * BYTES_A_LINE)} ${latin1(line).replace(/[^ -~]/g, ".")}`);
  }
  return lines.join("\n");
}

/**
 * @param {Uint8Array} bytes
 * @param {?string | undefined} contentType
 * @returns {?Reading} null if no charset is declared, or the bytes are not in it
 */
function asDeclared(bytes, contentType) {
  const charset = /;\s*charset="?([\w.:-]+)/i.exec(contentType ?? "")?.[1];
  if (!charset) return null;
  try {
    const text = new TextDecoder(charset, { fatal: true, ignoreBOM: true }).decode(bytes);
    return { text, how: `Read as ${charset}, which the request declares.` };
  } catch {
    return null;
  }
}

/**
 * @param {Uint8Array} bytes
 * @returns {Reading}
 */
function asBytes(bytes) {
  return isBinary(bytes)
    ? { text: hexDump(bytes), how: "It is not UTF-8 or Latin-1, so it is in hex." }
    : { text: latin1(bytes), how: "It is not UTF-8, so it is read as Latin-1." };
}

/**
 * The requester chooses the charset and the service may ignore it, so where that matters there are
 * two readings.
 * @param {Contents} contents
 * @returns {Reading[]} none if the body is not here
 */
export function readingsOf({ body, body_base64, content_type }) {
  const isText = typeof body === "string";
  if (!isText && !body_base64) return [];
  const bytes = isText
    ? new TextEncoder().encode(body)
    : Uint8Array.from(atob(String(body_base64)), (letter) => letter.charCodeAt(0));
  const plain = isText ? { text: body, how: "" } : asBytes(bytes);
  const declared = asDeclared(bytes, content_type);
  if (!declared) return [plain];
  if (declared.text === plain.text) return [isText ? plain : declared];
  return [declared, { ...plain, how: `If the service ignores that: ${plain.how || "as UTF-8."}` }];
}
