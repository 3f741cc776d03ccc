// Plain words for the API's names and times.

/** @type {Record<string, {label: string, tone: string}>} */
const REQUEST_STATES = {
  awaiting_authority: { label: "Needs approval", tone: "warn" },
  awaiting_authorization: { label: "Deferred", tone: "info" },
  indeterminate: { label: "Outcome unknown", tone: "bad" },
  executing: { label: "Running", tone: "info" },
  completed: { label: "Completed", tone: "good" },
  not_delivered: { label: "Not delivered", tone: "plain" },
  denied: { label: "Denied", tone: "plain" },
  expired: { label: "Expired", tone: "plain" },
  cancelled: { label: "Cancelled", tone: "plain" },
};

/** @type {Record<string, {label: string, tone: string}>} */
const OPERATION_STATES = {
  normal: { label: "Normal", tone: "good" },
  evaluating_locally: { label: "Deciding locally", tone: "info" },
  deferring: { label: "Deferring", tone: "warn" },
  escalating: { label: "Escalating", tone: "warn" },
  rejecting: { label: "Rejecting", tone: "bad" },
};

/** @type {Record<string, string>} */
const TREATMENTS = {
  reject: "reject",
  defer: "defer",
  escalate: "ask a person",
  evaluate_locally: "use the snapshot",
};

/** @type {Record<string, string>} */
const EXPLANATIONS = {
  "pdp.timeout": "The policy service did not answer in time",
  "pdp.unreachable": "The policy service could not be reached",
  "pdp.not-ready": "The policy service has not loaded its policy or its data",
  "pdp.circuit-open": "The policy service had been failing, so it was not asked",
  "pdp.overloaded": "Too many questions were waiting for the policy service",
  "pdp.malformed-response": "The policy service's answer made no sense",
  "pdp.unexpected-content-type": "The policy service's answer was not JSON",
  "rules.changed": "The rules changed after it was kept",
  "deferral.expired": "It waited as long as the rules allow",
  "escalation.expired": "Nobody decided before the deadline",
  "credential.expired": "The requester's token expired",
  "credential.revoked": "The requester's credential is no longer accepted",
  "caller.cancelled": "The requester cancelled it",
  "operator.cancelled": "An operator cancelled it",
  "operator.resolved": "An operator recorded the outcome",
  "input.not-found": "What it refers to no longer exists",
  "upstream.no-answer": "It was sent, but no whole answer came back",
  "execution.lease-lost": "The replica that was sending it went quiet",
  "execution.interrupted": "Holdfast stopped while sending it",
  reconciled: "The service reported the outcome",
};

/** @param {string} code a cause or a reason, which may be a person's or a policy's own words */
function explained(code) {
  if (Object.hasOwn(EXPLANATIONS, code)) return `${EXPLANATIONS[code]} (${code})`;
  if (/^pdp\.http-\d+$/.test(code)) return `The policy service answered with an error (${code})`;
  return code;
}

/** @param {string} state */
const stateWords = (state) => REQUEST_STATES[state] ?? { label: state, tone: "plain" };

/** @param {Kept} request */
const isWaiting = (request) => request.state.startsWith("awaiting_");

/** @param {number} seconds */
function duration(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(whole / unit));
  if (days >= 2) return `${days} days`;
  if (hours) return `${hours} h ${minutes % 60} min`;
  if (minutes >= 10) return `${minutes} min`;
  return minutes ? `${minutes} min ${whole % 60} s` : `${whole} s`;
}

/** @param {string} time */
const secondsSince = (time) => (now() - Date.parse(time)) / 1000;

/**
 * In the reader's time zone, with the date unless that is today.
 * @param {string} time
 */
function clock(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date(now()).toDateString();
  const text = isToday
    ? date.toLocaleTimeString("en-GB")
    : date.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  return h("time", { datetime: time, title: time }, text.replace(/\s/g, " "));
}

/** @param {string} time */
const ago = (time) => h("time", { title: time }, `${duration(secondsSince(time))} ago`);

/** @param {string} deadline */
const timeLeft = (deadline) => `${duration(-secondsSince(deadline))} left`;
