// What the dialog shows and offers for a request, a finding and the replay switch.

const RECORDED = "Recorded in the evidence under your name.";

/** @type {?KeptInFull} the request as it was when its form was made */
let formBasis = null;
let requestLoads = 0;

/** @param {?string | undefined} text */
const code = (text) => (text ? h("code", {}, theirs(text)) : null);

/** @param {Record<string, string> | undefined} resource */
function resourceLines(resource) {
  const lines = Object.entries(resource ?? {}).map(([name, value]) =>
    h("div", {}, h("span", { class: "quiet" }, `${name}: `), theirs(value)),
  );
  return lines.length ? h("div", {}, ...lines) : null;
}

/**
 * The body is never reformatted: parsing it could hide a repeated key from the approver.
 * @param {?Contents} contents
 */
function bodyOf(contents) {
  if (!contents?.body_bytes) return [];
  const lines = contents.body?.split("\n").length ?? 1;
  const size = `${contents.body_bytes} bytes${lines > 1 ? ` in ${lines} lines` : ""}`;
  const about = hint(size, contents.content_type && ", ", theirs(contents.content_type));
  if (typeof contents.body !== "string") return ["It is not text, so it cannot be shown.", about];
  return [h("pre", { tabindex: "0" }, contents.body), about];
}

/** @param {KeptInFull} kept */
function requestFacts(kept) {
  const { request, expires_at, upstream_status } = kept;
  const caveat = kept.state === "indeterminate" && ", which does not settle it";
  const deadline = isWaiting(kept) && expires_at;
  return factList([
    ["State", pill(stateWords(kept.state))],
    ["Because", theirs(kept.reason && explained(kept.reason))],
    ["Service's answer", upstream_status !== null && `HTTP ${upstream_status}`, caveat],
    ["From", theirs(kept.subject), hint("Signed in through ", theirs(kept.issuer))],
    ["Tenant", theirs(kept.tenant)],
    ["About", resourceLines(request?.resource)],
    ["Request", request && code(`${request.method} ${request.path}${request.query ?? ""}`)],
    ["Contents", ...bodyOf(request)],
    ["Made", clock(kept.accepted_at)],
    ["Deadline", deadline && clock(deadline), deadline && ` (${timeLeft(deadline)})`],
    ["Held because", kept.cause && explained(kept.cause)],
    ["Authority", kept.authority],
    ["Execution id", code(kept.execution_id)],
    ["Request id", code(kept.id)],
  ]);
}

/**
 * @param {Kept} kept
 * @param {string} verb
 * @param {(answer: Kept) => [tone: string, words: string]} outcome
 */
function requestAction(kept, verb, outcome) {
  /** @param {Kept} answer */
  function done(answer) {
    formBasis = null;
    finish(...outcome(answer));
  }
  return { path: `requests/${encodeURIComponent(kept.id)}/${verb}`, done };
}

/**
 * @param {Kept} kept
 * @returns {[string, string]}
 */
function approvalOutcome({ state, upstream_status: status }) {
  if (state !== "completed") {
    return ["warn", "Approved and sent, but the outcome is not known. An operator will find out."];
  }
  return status !== null && status >= 400
    ? ["warn", `Approved and sent, but the service answered with an error (HTTP ${status}).`]
    : ["good", "Approved. The service has carried out the request."];
}

/** @param {KeptInFull} kept */
function decisionForm(kept) {
  const { checklist, rules_version } = kept;
  const items = choices("To approve, confirm each of these", "checkbox", "checklist", checklist);
  const note = `${RECORDED} If you deny, the requester sees it too.`;
  return actionForm(items, { required: true, note }, [
    {
      label: "Deny",
      look: "danger",
      warning: () => "The request will never run, and the requester will see your reason.",
      ...requestAction(kept, "deny", () => ["good", "Denied. Nothing was sent to the service."]),
    },
    {
      label: "Approve",
      look: "primary",
      objection: (fields) =>
        fields.getAll("checklist").length < checklist.length &&
        "Confirm every item of the checklist first. If one is not true, deny the request.",
      warning: () => "The request runs now, once, unless the policy service is back and refuses.",
      body: (fields) => ({ checklist: fields.getAll("checklist"), rules_version }),
      ...requestAction(kept, "approve", approvalOutcome),
    },
  ]);
}

/** @param {Kept} kept */
function resolutionForm(kept) {
  const question = "Look up the execution id in the service. What happened?";
  const options = choices(question, "radio", "was", [
    { id: "delivered", text: "Delivered: the service carried it out." },
    { id: "lost", text: "Not delivered: the service did not carry it out, and never will." },
  ]);
  /** @param {FormData} fields */
  const isDelivered = (fields) => fields.get("was") === "delivered";
  return actionForm(options, { required: true, note: `Say how you know. ${RECORDED}` }, [
    {
      label: "Resolve",
      look: "primary",
      objection: (fields) => !fields.has("was") && "Say whether it was delivered first.",
      warning: (fields) =>
        isDelivered(fields)
          ? "It will be recorded as delivered."
          : "It will be recorded as not delivered, and the requester can then send it again.",
      body: (fields) => ({ delivered: isDelivered(fields) }),
      ...requestAction(kept, "resolve", () => ["good", "Resolved."]),
    },
  ]);
}

/** @param {Kept} kept */
function cancellationForm(kept) {
  return actionForm(null, { required: false, note: RECORDED }, [
    {
      label: "Cancel the request",
      look: "danger",
      warning: () => "The request will never run. The requester would have to send it again.",
      ...requestAction(kept, "cancel", () => ["good", "Cancelled. Nothing was sent."]),
    },
  ]);
}

/** @param {KeptInFull} kept */
function offerForm(kept) {
  formBasis = kept;
  tell("plain");
  if (kept.state === "awaiting_authority" && kept.may_decide) return setForm(decisionForm(kept));
  if (kept.state === "awaiting_authority") {
    tell("plain", `Only a member of ${kept.authority} can decide this, and never its requester.`);
  } else if (kept.state === "awaiting_authorization") {
    tell("plain", "It is put to the policy service again by itself, and runs only if allowed.");
  }
  if (!me?.operator) return setForm(null);
  if (kept.state === "indeterminate") return setForm(resolutionForm(kept));
  setForm(isWaiting(kept) ? cancellationForm(kept) : null);
}

/**
 * Says so when the form no longer fits the request, and leaves what was typed.
 * @param {KeptInFull} kept
 * @param {KeptInFull} basis
 */
function noteChanges(kept, basis) {
  const form = byId("dialog-form").querySelector("form");
  const hasMoved = kept.state !== basis.state;
  const isWarning = byId("dialog-notice").classList.contains("warn");
  if (!form) return hasMoved || isWarning ? offerForm(kept) : undefined;
  form.classList.toggle("overtaken", hasMoved);
  if (hasMoved) {
    const state = stateWords(kept.state).label.toLowerCase();
    tell("warn", `This request changed while you had it open. It is now: ${state}.`);
  } else if (kept.may_decide && kept.rules_version !== basis.rules_version) {
    const renew = () => {
      const reason = form.querySelector("textarea")?.value ?? "";
      offerForm(kept);
      /** @type {HTMLTextAreaElement} */ (byId("reason")).value = reason;
      byId("dialog-form").querySelector("input")?.focus();
    };
    tell("warn", "The rules have changed.", button({}, renew, "Show the current checklist"));
  } else if (isWarning) {
    tell("plain");
  }
}

async function loadOpenRequest() {
  const key = dialogKey;
  if (!dialog.open || !key.startsWith("requests/")) return;
  const turn = ++requestLoads;
  const isCurrent = () => key === dialogKey && turn === requestLoads && !isSending;
  try {
    /** @type {KeptInFull} */
    const kept = await api(key);
    if (!isCurrent()) return;
    const isFirst = !byId("dialog-facts").hasChildNodes();
    show("dialog-title", kept.operation);
    show("dialog-facts", requestFacts(kept));
    if (isFirst) offerForm(kept);
    else if (formBasis) noteChanges(kept, formBasis);
  } catch (error) {
    const { status, message } = asProblem(error);
    if (status === 401) throw error;
    const isShown = byId("dialog-facts").hasChildNodes();
    if (!isCurrent() || (isShown && !formBasis)) return;
    tell("warn", message, isShown && " What you see may be out of date.");
  }
}

/** @param {string} id */
function openRequest(id) {
  if (!byId("dialog-form").querySelector("form:not(.overtaken)")) dialogKey = "";
  openDialog(`requests/${encodeURIComponent(id)}`, "Request");
  refresh();
}

/** @param {Finding} finding */
function openFinding(finding) {
  const { id, acknowledged_at, snapshot_revision } = finding;
  if (!openDialog(`finding ${id} ${acknowledged_at}`, `Finding: ${finding.operation}`)) return;
  const facts = factList([
    ["What happened", findingText(finding)],
    ["Policy's reason", theirs(finding.reason)],
    ["From", theirs(finding.subject)],
    ["Tenant", theirs(finding.tenant)],
    ["About", resourceLines(finding.resource)],
    ["Snapshot", snapshot_revision !== undefined && `Revision ${snapshot_revision}`],
    ["Found", clock(finding.found_at)],
    ["Acknowledged", acknowledged_at && clock(acknowledged_at)],
    ["Decision id", code(finding.first_decision_id)],
    ["Request id", code(finding.request_id)],
    ["Execution id", code(finding.execution_id)],
  ]);
  show("dialog-facts", facts);
  if (acknowledged_at) return;
  const form = actionForm(null, { required: false, note: `What was done about it. ${RECORDED}` }, [
    {
      label: "Acknowledge",
      look: "primary",
      path: `findings/${encodeURIComponent(id)}/acknowledge`,
      warning: () => "The finding will no longer keep the incident open. What happened stands.",
      done: () => finish("good", "Acknowledged."),
    },
  ]);
  setForm(form);
}

/** @param {boolean} paused */
function openReplay(paused) {
  const label = paused ? "Resume replay" : "Pause replay";
  if (!openDialog(label, label)) return;
  const effect = paused
    ? "Waiting requests are put to the policy service again, and those that it allows will run."
    : "No replica will re-evaluate waiting requests until replay is resumed. They can still " +
      "expire, and approvals still run.";
  show("dialog-facts", h("p", {}, effect));
  const done = () => {
    dialogKey = "";
    finish("good", paused ? "Replay is on again." : "Replay is paused.");
  };
  const path = paused ? "replay/resume" : "replay/pause";
  const rule = { required: false, note: RECORDED };
  setForm(actionForm(null, rule, [{ label, look: "primary", path, done }]));
}
