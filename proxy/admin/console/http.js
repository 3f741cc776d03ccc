// One call to Holdfast, with each way that it can fail turned into a sentence.

import { setClock } from "./time.js";

const READ_TIMEOUT_MS = 8000;

export class Problem extends Error {
  /**
   * @param {number} status 0 when there was no answer
   * @param {string} detail
   * @param {string} [state] of the request that an action was refused for
   */
  constructor(status, detail, state) {
    super(detail);
    this.status = status;
    this.state = state;
  }
}

/** @param {unknown} error */
export function asProblem(error) {
  if (error instanceof Problem) return error;
  throw error;
}

/**
 * A GET, or with a body a POST. A POST has no time limit unless it is given one, since an approval
 * lasts as long as its execution.
 * @param {string} url
 * @param {{token?: ?string, body?: object, timeoutMs?: number}} options
 * @returns {Promise<any>}
 */
export async function call(url, { token, body, timeoutMs = body ? 0 : READ_TIMEOUT_MS } = {}) {
  const headers = new Headers({ Accept: "application/json" });
  if (token) headers.set("Authorization", `Bearer ${token}`);
  if (body) headers.set("Content-Type", "application/json");
  const limit = new AbortController();
  if (timeoutMs) setTimeout(() => limit.abort(), timeoutMs);
  const response = await fetch(url, {
    headers,
    cache: "no-store",
    redirect: "manual",
    signal: limit.signal,
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  }).catch(() => {
    throw new Problem(0, "Holdfast did not answer.");
  });
  const { ok, status, type } = response;
  if (type === "opaqueredirect") {
    throw new Problem(401, "Your single sign-on session has ended. Reload the page to renew it.");
  }
  const answer = await response.json().catch(() => null);
  if (!ok && answer?.detail) throw new Problem(status, String(answer.detail), answer.state);
  if (status === 401) throw new Problem(status, "You are not signed in.");
  if (status === 403) throw new Problem(status, "You may not do that.");
  if (status === 404) throw new Problem(status, "Holdfast has nothing at that address.");
  if (!ok || !answer) throw new Problem(0, `Holdfast's answer did not arrive (HTTP ${status}).`);
  setClock(answer.time ?? response.headers.get("Date"));
  return answer;
}
