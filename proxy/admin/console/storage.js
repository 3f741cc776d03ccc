// What a tab remembers. A fleet's page and its services' consoles share it.

/** Whether a fleet serves this console. The path cannot tell: an ingress can make the same one. */
export const isInFleet = document.querySelector('[name="served-by"][content="fleet"]') !== null;

/** The fleet's page, or else this one. */
export const ROOT = new URL(isInFleet ? "../../" : "./", location.href);

const PREFIX = `holdfast ${ROOT.pathname} `;

/**
 * @param {string} name
 * @returns {any} null if there is none
 */
export const recall = (name) => JSON.parse(sessionStorage.getItem(PREFIX + name) ?? "null");

/**
 * @param {string} name
 * @param {unknown} value
 */
export const remember = (name, value) =>
  sessionStorage.setItem(PREFIX + name, JSON.stringify(value));

/** @param {string} name */
export const forget = (name) => sessionStorage.removeItem(PREFIX + name);

export function forgetAll() {
  for (const key of Object.keys(sessionStorage)) {
    if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
  }
}
