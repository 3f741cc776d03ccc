// What has been typed into each form. It outlives a reload and a sign-in, for its author only.

import { recall, remember } from "./storage.js";

const NAME = `drafts ${location.pathname}`;

/** @typedef {{reason: string, ticked: string[], basis: string}} Draft */

/** @type {{author: string, drafts: Record<string, Draft | undefined>}} */
let kept;

/** @param {Me} me */
export function openDrafts({ issuer, subject }) {
  const author = JSON.stringify([issuer, subject]);
  kept = recall(NAME);
  if (kept?.author !== author) remember(NAME, (kept = { author, drafts: {} }));
}

/** @param {string} key */
export const draftOf = (key) => kept.drafts[key];

/**
 * @param {string} key
 * @param {Draft} [draft] none discards it
 */
export function saveDraft(key, draft) {
  kept.drafts[key] = draft;
  remember(NAME, kept);
}
