// The admin API, as far as the console uses it. openapi.json has the whole description.

/**
 * @typedef {{subject: string, issuer: string, operator: boolean, authorities: string[]}} Me
 * @typedef {{id: string, title: string, done: boolean, left: number, detail: string}} Step
 * @typedef {{open: boolean, cause: string, opened_at: string, recovered_at: ?string,
 *   closed_at: ?string, timeline: {time: string, event: string, text: string}[]}} Incident
 * @typedef {{name: string, treatment: string, fallback: ?string, state: string, circuit: string,
 *   snapshot_seconds_left: ?number, requests: Record<string, number>,
 *   recent: {results: Record<string, number>, causes: Record<string, number>}}} Operation
 * @typedef {{service: string, instance: string, version: string, rules_version: string,
 *   store: string, replay_paused: boolean, decisions_available: boolean, incident: ?Incident,
 *   steps: Step[], snapshot: ?{revision: number, age_seconds: ?number},
 *   pdp: {up: boolean, probe: string, nothing_asked_since: string},
 *   reviews: {waiting: number, limit: number, full_at: ?string},
 *   operations: Operation[]}} Status
 * @typedef {{id: string, operation: string, state: string, subject: string, issuer: string,
 *   tenant: ?string, authority: ?string, cause: ?string, reason: ?string, accepted_at: string,
 *   expires_at: ?string, execution_id: ?string, upstream_status: ?number}} Kept
 * @typedef {{method: string, path: string, resource: Record<string, string>, query?: string,
 *   content_type?: ?string, body_bytes?: number, body?: ?string}} Contents
 * @typedef {Kept & {rules_version: string, may_decide: boolean, request: ?Contents,
 *   checklist: {id: string, text: string}[]}} KeptInFull
 * @typedef {{id: string, kind: string, operation: string, subject: ?string, tenant: ?string,
 *   found_at: string, acknowledged_at: ?string, resource?: Record<string, string>, result?: string,
 *   reason?: string, snapshot_revision?: number, first_decision_id?: string, request_id?: string,
 *   execution_id?: string, status?: number}} Finding
 */

const TOKEN_KEY = `holdfast-token ${location.pathname}`;
const READ_TIMEOUT_MS = 6000;

// Deadlines are by the server's clock, which this computer's may not match.
let clockOffsetMs = 0;
const now = () => Date.now() + clockOffsetMs;

class Problem extends Error {
  /**
   * @param {number} status 0 when there was no answer
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @param {unknown} error */
function asProblem(error) {
  if (error instanceof Problem) return error;
  throw error;
}

/**
 * A GET, or with a body a POST. A POST has no time limit, since an approval lasts as long as its
 * execution.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
async function api(path, body) {
  const headers = new Headers({ Accept: "application/json" });
  const token = sessionStorage.getItem(TOKEN_KEY);
  if (token) headers.set("Authorization", `Bearer ${token}`);
  if (body) headers.set("Content-Type", "application/json");
  const limit = new AbortController();
  if (!body) setTimeout(() => limit.abort(), READ_TIMEOUT_MS);
  const response = await fetch(`v1/${path}`, {
    headers,
    cache: "no-store",
    redirect: "manual",
    signal: limit.signal,
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  }).catch(() => {
    throw new Problem(0, "Holdfast did not answer.");
  });
  if (response.type === "opaqueredirect") {
    throw new Problem(401, "Your single sign-on session has ended. Reload the page to renew it.");
  }
  const answer = await response.json().catch(() => null);
  if (!response.ok && answer?.detail) throw new Problem(response.status, answer.detail);
  if (response.status === 401) throw new Problem(401, "You are not signed in.");
  if (!response.ok || !answer) {
    throw new Problem(0, `Holdfast's answer did not arrive (HTTP ${response.status}).`);
  }
  const offset = Date.parse(answer.time ?? response.headers.get("Date")) - Date.now();
  if (Math.abs(offset - clockOffsetMs) > 2000) clockOffsetMs = offset;
  return answer;
}
