// The queues of requests, and the findings, a page at a time.

const PAGE_SIZE = 20;
const MOST_CALLS_A_PAGE = 10;
const QUEUES = ["awaiting_authority", "indeterminate", "awaiting_authorization"];

/** @template Item */
class PagedList {
  /**
   * @param {string} name of the route, and of the array in its answer
   * @param {string} target the id of the element to fill
   * @param {(items: Item[]) => Node} render
   * @param {string} state
   */
  constructor(name, target, render, state) {
    this.name = name;
    this.target = target;
    this.render = render;
    /** @type {Record<string, string>} */
    this.filter = { state };
    /** Where each page up to the one shown starts. */
    this.cursors = [""];
    this.loads = 0;
  }

  /**
   * @param {Record<string, string>} filter
   * @param {string[]} cursors
   */
  go(filter, cursors = [""]) {
    if (filter !== this.filter) show(this.target, h("p", { class: "empty" }, "Loading…"));
    this.filter = filter;
    this.cursors = cursors;
    refresh();
  }

  async load() {
    const turn = ++this.loads;
    const { filter, cursors } = this;
    /** @type {Item[]} */
    const items = [];
    /** @type {?string} */
    let after = cursors[cursors.length - 1];
    // The API may give a short or empty page although more follow.
    for (let calls = 0; calls < MOST_CALLS_A_PAGE; calls++) {
      if (after === null || items.length >= PAGE_SIZE) break;
      const limit = String(PAGE_SIZE - items.length);
      /** @type {any} */
      const page = await api(`${this.name}?${new URLSearchParams({ ...filter, limit, after })}`);
      items.push(...page[this.name]);
      after = page.next;
    }
    if (turn !== this.loads) return;
    if (cursors.length === 1 && after === null) return show(this.target, this.render(items));
    const none = h("p", { class: "empty" }, "Nothing on this page.");
    show(this.target, items.length ? this.render(items) : none, this.pager(after));
  }

  /** @param {?string} next */
  pager(next) {
    const { filter, cursors } = this;
    /** @type {(label: string, to: string[] | false) => Node} */
    const turn = (label, to) =>
      button({ "aria-disabled": String(!to) }, () => to && this.go(filter, to), label);
    return h(
      "nav",
      { class: "pager", "aria-label": `Pages of ${this.name}` },
      hint(`Page ${cursors.length}, oldest first`),
      turn("Previous", cursors.length > 1 && cursors.slice(0, -1)),
      turn("Next", next !== null && [...cursors, next]),
    );
  }
}

/** @type {PagedList<Kept>} */
const requestList = new PagedList("requests", "request-list", requestTable, QUEUES[0]);
/** @type {PagedList<Finding>} */
const findingList = new PagedList("findings", "finding-list", findingTable, "open");

const stateFilter = /** @type {HTMLSelectElement} */ (byId("state-filter"));
const operationFilter = /** @type {HTMLSelectElement} */ (byId("operation-filter"));

/** @type {Record<string, string>} */
const EMPTY_QUEUES = {
  awaiting_authority: "No request is waiting for approval.",
  awaiting_authorization: "No request is waiting for the policy service.",
  indeterminate: "The outcome of every execution is known.",
};

/** @type {Record<string, string>} */
const QUEUE_NOTES = {
  awaiting_authority: "Escalated: a member of the request's authority approves or denies it.",
  awaiting_authorization: "Kept until the policy service decides. Only its allow runs one.",
  indeterminate: "Indeterminate: sent, but no whole answer came. Holdfast never sends one again.",
};

/** @param {Kept[]} requests */
function requestTable(requests) {
  if (!requests.length) {
    const words = byId("filters").hidden && EMPTY_QUEUES[requestList.filter.state];
    return h("p", { class: "empty" }, words || "No request matches.");
  }
  const rows = requests.map((request) => {
    const { id, operation, state, authority, expires_at } = request;
    const decides = state === "awaiting_authority" && me?.authorities.includes(authority ?? "");
    const resolves = state === "indeterminate" && me?.operator;
    const label = (decides && "Review") || (resolves && "Resolve") || "Details";
    const attributes = { class: label !== "Details" && "primary", "aria-label": `${label} ${id}` };
    const cells = [
      [h("strong", {}, operation), hint("Made ", ago(request.accepted_at))],
      [theirs(request.subject), hint(theirs(request.tenant))],
      [pill(stateWords(state)), isWaiting(request) && expires_at && hint(timeLeft(expires_at))],
      [button(attributes, () => openRequest(id), label)],
    ];
    return { key: id, cells };
  });
  return table(["Request", "From", "State", ""], rows);
}

/** @param {Finding} finding */
function findingText({ kind, result, status }) {
  if (kind === "replay_failed") return `It ran later, and the service answered ${status}.`;
  if (kind !== "local_allow_not_confirmed") return kind;
  const verdict = { denied: "denies it", pending: "says “not yet”" }[result ?? ""];
  return `The snapshot allowed it, but the policy service ${verdict ?? "cannot confirm that"}.`;
}

/** @param {Finding[]} findings */
function findingTable(findings) {
  if (!findings.length) {
    const open = "Nothing to look into. Local allows are checked once the policy service is back.";
    const isOpen = findingList.filter.state === "open";
    return h("p", { class: "empty" }, isOpen ? open : "No finding has been acknowledged.");
  }
  const rows = findings.map((finding) => {
    const label = finding.acknowledged_at ? "Details" : "Review";
    const attributes = {
      class: !finding.acknowledged_at && "primary",
      "aria-label": `${label} finding ${finding.id}`,
    };
    const cells = [
      [h("strong", {}, finding.operation), hint(findingText(finding))],
      [theirs(finding.subject), hint(theirs(finding.tenant))],
      [ago(finding.found_at)],
      [button(attributes, () => openFinding(finding), label)],
    ];
    return { key: finding.id, cells };
  });
  return table(["Finding", "From", "Found", ""], rows);
}

/** @param {string} queue a state, or "" for all requests under the filters */
function chooseQueue(queue) {
  byId("filters").hidden = queue !== "";
  const filtered = { state: stateFilter.value, operation: operationFilter.value };
  requestList.go(queue ? { state: queue } : filtered);
  showTabs();
}

/** @param {string} state */
function chooseFindings(state) {
  findingList.go({ state });
  showTabs();
}

/** @param {string} queue */
function goToQueue(queue) {
  chooseQueue(queue);
  byId("requests-title").focus();
}

function goToFindings() {
  chooseFindings("open");
  byId("findings-title").focus();
}

function showTabs() {
  const operations = lastStatus?.operations ?? [];
  const chosen = byId("filters").hidden ? requestList.filter.state : "";
  const queues = [...(me?.operator ? QUEUES : QUEUES.slice(0, 1)), ""].map((queue) => {
    const count = operations.reduce((sum, { requests }) => sum + (requests[queue] ?? 0), 0);
    const label = queue ? stateWords(queue).label : "All";
    return tab(label, count, queue === chosen, () => chooseQueue(queue));
  });
  show("queues", ...queues);
  show("queue-note", me?.operator && QUEUE_NOTES[chosen]);

  const states = Object.entries({ open: "Open", acknowledged: "Acknowledged" });
  const findings = states.map(([state, label]) =>
    tab(label, undefined, state === findingList.filter.state, () => chooseFindings(state)),
  );
  show("finding-states", ...findings);

  /** @type {(value: string, label: string) => Node} */
  const option = (value, label) => h("option", { value, "data-key": value }, label);
  const stateOptions = Object.entries(REQUEST_STATES).map(([id, { label }]) => option(id, label));
  show("state-filter", option("", "Any"), ...stateOptions);
  show("operation-filter", option("", "Any"), ...operations.map(({ name }) => option(name, name)));
}

stateFilter.onchange = operationFilter.onchange = () => chooseQueue("");
