// What an operator sees of the service: the situation, the steps, the operations, the timeline.

/**
 * @param {Status} status
 * @returns {{tone: string, headline: string, summary: Child[]}}
 */
function situation({ incident, decisions_available, steps, pdp, reviews, operations }) {
  const left = steps.filter((step) => !step.done).length;
  if (incident?.open && !decisions_available) {
    const summary = [
      `${explained(incident.cause)}. The incident opened at `,
      clock(incident.opened_at),
      `, ${duration(secondsSince(incident.opened_at))} ago. Operations follow their outage rules.`,
    ];
    if (pdp.probe !== "failing") {
      summary.push(" Nothing has been asked since ", clock(pdp.nothing_asked_since), ".");
    }
    if (reviews.full_at) {
      summary.push(" At this pace the review queue is full at ", clock(reviews.full_at), ".");
    }
    return { tone: "bad", headline: "The policy service is not deciding", summary };
  }
  if (incident?.open) {
    const rest = left ? `${left} ${left > 1 ? "steps" : "step"} to go` : "closing the incident";
    const summary = [
      "The incident opened at ",
      clock(incident.opened_at),
      ". It closes by itself once all six steps are done and the policy service has stayed well.",
    ];
    return { tone: "warn", headline: `Decisions are back: ${rest}`, summary };
  }
  const troubled = operations.filter((operation) => operation.state !== "normal");
  if (troubled.length) {
    const summary = ["No incident is open. The table of operations shows the causes."];
    return { tone: "warn", headline: "Some requests get no decision", summary };
  }
  const summary = incident?.closed_at
    ? ["The last one ran from ", clock(incident.opened_at), " to ", clock(incident.closed_at), "."]
    : ["One opens by itself when the policy service stops deciding."];
  return left
    ? { tone: "warn", headline: "No incident is open, but some work is left", summary }
    : { tone: "good", headline: "No incident is open", summary };
}

/**
 * @param {string} name
 * @param {string} tone
 * @param {string} value
 * @param {Child} note
 */
function vital(name, tone, value, note) {
  const shown = h("span", { class: `toned ${tone}` }, value);
  return h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, shown, hint(note)));
}

/** @param {Status} status */
function snapshotVital({ snapshot, operations }) {
  const times = operations.flatMap((operation) => operation.snapshot_seconds_left ?? []);
  if (!times.length) return null;
  if (!snapshot) return vital("Policy snapshot", "bad", "Missing", "None has been verified");
  const usable = times.filter((seconds) => seconds > 0);
  const { revision, age_seconds: age } = snapshot;
  const note = `Revision ${revision}, ${age === null ? "unconfirmed" : `${duration(age)} old`}`;
  if (!usable.length) return vital("Policy snapshot", "bad", "Not usable", note);
  const tone = usable.length < times.length ? "warn" : "info";
  return vital("Policy snapshot", tone, `${duration(Math.min(...usable))} left`, note);
}

/** @param {Status} status */
function storeVitals({ store, replay_paused: paused }) {
  if (store === "unused") return [];
  const label = paused ? "Resume…" : "Pause…";
  const toggle = button({ class: "link" }, () => openReplay(paused), label);
  return [
    vital("Replay", paused ? "warn" : "good", paused ? "Paused" : "On", toggle),
    store === "ok"
      ? vital("Store", "good", "Working", null)
      : vital("Store", "bad", "Failing", "Nothing can be kept, and counts may be stale"),
  ];
}

/** @type {Record<string, () => void>} */
const STEP_LISTS = {
  deferred: () => goToQueue("awaiting_authorization"),
  indeterminate: () => goToQueue("indeterminate"),
  escalations: () => goToQueue("awaiting_authority"),
  reviews: () => goToFindings(),
};

/**
 * @param {Step} step
 * @param {number} index
 */
function stepCard({ id, title, done, detail }, index) {
  const goTo = !done && STEP_LISTS[id];
  const left = goTo ? button({ class: "link" }, goTo, detail) : detail;
  return h(
    "li",
    { class: `card ${done ? "good" : "warn"}`, "data-key": id },
    h("span", { class: "badge", "aria-hidden": "true" }, done ? "✓" : String(index + 1)),
    h("div", {}, h("strong", {}, title), done ? hint("Done") : hint("Left: ", left)),
  );
}

/**
 * @param {?number} left
 * @param {number} age
 */
function snapshotCell(left, age) {
  if (left === null) return [];
  if (left <= 0) return [h("span", { class: "toned bad" }, "Not usable")];
  const share = { value: String(left / (left + age)), "aria-hidden": "true" };
  return [`${duration(left)} left`, h("progress", share)];
}

/** @param {Status} status */
function operationTable({ operations, snapshot }) {
  const rows = operations.map((operation) => {
    const { name, state, circuit, treatment, fallback, requests, recent } = operation;
    const rule = [treatment, fallback].flatMap((one) => (one ? TREATMENTS[one] ?? one : []));
    const open = [...QUEUES, "executing"].filter((queue) => requests[queue]);
    const others = name === "unclassified" && " (any other request)";
    const cells = [
      [h("strong", {}, name), others, hint(`In an outage: ${rule.join(", then ")}`)],
      [
        pill(OPERATION_STATES[state] ?? { label: state, tone: "plain" }),
        circuit !== "closed" && hint(circuit === "open" ? "Circuit open" : "Circuit half open"),
        ...Object.entries(recent.causes).map(([cause, count]) =>
          hint(`${count} in the last minute: ${explained(cause)}`),
        ),
      ],
      snapshotCell(operation.snapshot_seconds_left, snapshot?.age_seconds ?? 0),
      open.map((queue) => h("div", {}, `${stateWords(queue).label}: ${requests[queue]}`)),
    ];
    return { key: name, cells };
  });
  return table(["Operation", "Now", "Snapshot", "Open requests"], rows);
}

/** @type {Record<string, string>} */
const EVENT_TONES = {
  opened: "bad",
  decisions_stopped: "bad",
  step_started: "warn",
  decisions_resumed: "info",
  step_done: "good",
  closed: "good",
};

/** @param {?Incident} incident */
function timeline(incident) {
  if (!incident) return h("p", { class: "empty" }, "An incident's events will appear here.");
  const events = incident.timeline.map(({ time, event, text }) => {
    const attributes = { class: EVENT_TONES[event] ?? "plain", "data-key": time };
    return h("li", attributes, hint(clock(time)), text);
  });
  return h("ol", {}, ...events.reverse());
}

/** @param {Status} status */
function showStatus(status) {
  const { tone, headline, summary } = situation(status);
  byId("situation").className = `card ${tone}`;
  document.title = `${headline} · Holdfast`;
  show("service", status.service !== "default" && status.service);
  show("headline", headline);
  show("summary", ...summary);
  show("vitals", snapshotVital(status), ...storeVitals(status));
  show("steps-done", `${status.steps.filter((step) => step.done).length} of 6 done`);
  show("steps", ...status.steps.map(stepCard));
  show("operations", operationTable(status));
  show("timeline-title", status.incident?.open === false ? "The last incident" : "Timeline");
  show("timeline", timeline(status.incident));
}
