// Reads a list of the API a page at a time.

import { h, hint } from "./elements.js";
import { asProblem } from "./http.js";
import { linkTo, place } from "./place.js";
import { api } from "./session.js";

const PAGE_SIZE = 20;
const MOST_CALLS_A_PAGE = 25;

/**
 * The fragment holds where each page after the first starts.
 * @param {string} key
 */
const cursorsAt = (key) => place()[key]?.split(" ") ?? [];

/**
 * @param {string} name of the route, and of the array in its answer
 * @param {Record<string, string | undefined>} filter
 * @param {?string | undefined} after
 * @param {(item: any) => boolean} isWanted
 */
async function read(name, filter, after, isWanted = () => true) {
  /** @type {any[]} */
  const items = [];
  // The API may give a short or empty page although more follow.
  for (let calls = 0; calls < MOST_CALLS_A_PAGE; calls++) {
    if (after === null || items.length >= PAGE_SIZE) break;
    const query = new URLSearchParams({ limit: String(PAGE_SIZE - items.length) });
    for (const [key, value] of Object.entries({ ...filter, after })) {
      if (value) query.set(key, value);
    }
    /** @type {any} */
    const page = await api(`${name}?${query}`);
    items.push(...page[name].filter(isWanted));
    after = page.next ?? null;
  }
  return { items, next: after ?? null };
}

/**
 * @param {string} name
 * @param {Record<string, string | undefined>} filter
 * @param {string} key of its cursors in the fragment
 */
export async function readPage(name, filter, key) {
  const after = cursorsAt(key).at(-1);
  const { order, search = "", ...older } = filter;
  try {
    return { ...(await read(name, filter, after)), order };
  } catch (error) {
    if (asProblem(error).status !== 400) throw error;
  }
  // An older release can neither search nor start from the newest.
  /** @param {Kept} item */
  const matches = ({ id, subject, tenant, operation }) =>
    [id, subject, tenant, operation].join("\n").toLowerCase().includes(search.toLowerCase());
  return { ...(await read(name, older, after, matches)), order: "oldest" };
}

/**
 * @param {string} name
 * @param {{next: ?string, order?: string}} page
 * @param {string} key
 */
export function pager(name, { next, order }, key) {
  const cursors = cursorsAt(key);
  if (!cursors.length && next === null) return null;
  /** @type {(label: string, to: string[] | false) => Node} */
  const turn = (label, to) => {
    const href = to && linkTo({ [key]: to.join(" ") });
    return h("a", { class: "button", href, "aria-disabled": !to && "true" }, label);
  };
  return h(
    "nav",
    { class: "pager", "aria-label": `Pages of ${name}` },
    hint(`Page ${cursors.length + 1}, ${order} first`),
    turn("Previous", cursors.length > 0 && cursors.slice(0, -1)),
    turn("Next", next !== null && [...cursors, next]),
  );
}
