// Signing in and out, and keeping the page current.

const POLL_MS = 2000;
const STALE_AFTER_MS = 10000;

/** @type {?Me} */
let me = null;
/** @type {?Status} */
let lastStatus = null;
let pollTimer = 0;
let refreshes = 0;
let updatedAt = 0;
let failure = "";
let wasDialogOpen = false;

const tokenInput = /** @type {HTMLInputElement} */ (byId("token"));

function showFreshness() {
  if (byId("console").hidden) return show("freshness");
  const age = Date.now() - updatedAt;
  const isStale = failure !== "" || (updatedAt > 0 && age > STALE_AFTER_MS);
  const since = clock(new Date(now() - age).toISOString());
  const words = isStale
    ? { label: "Out of date", tone: "warn" }
    : { label: updatedAt ? "Live" : "Loading", tone: updatedAt ? "good" : "plain" };
  show("freshness", pill(words));
  if (!isStale) return show("stale");
  if (failure) document.title = "Out of date · Holdfast";
  const shown = updatedAt ? ["The page was last complete at ", since, ". "] : [];
  // The time is fixed once it is shown, or a screen reader would announce it again and again.
  if (!byId("stale").hasChildNodes()) show("stale", `${failure} `, ...shown, "Still trying.");
}

function showAbout() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const replica =
    lastStatus &&
    `Operations are as replica ${lastStatus.instance} sees them. ` +
      `Rules ${lastStatus.rules_version}. Holdfast ${lastStatus.version}. `;
  show("about", replica, `Times are in ${zone}.`);
}

/** @param {number} turn */
async function loadStatus(turn) {
  const status = await api("status");
  if (turn !== refreshes) return;
  lastStatus = status;
  showStatus(status);
}

/**
 * Greys the sections whose load fails. The status stays live while the store, and so a list, fails.
 * @param {string[]} sections
 * @param {Promise<void>} load
 */
async function filling(sections, load) {
  let hasFailed = true;
  try {
    await load;
    hasFailed = false;
  } finally {
    for (const id of sections) byId(id).classList.toggle("stale", hasFailed);
  }
}

async function refresh() {
  if (byId("console").hidden) return;
  clearTimeout(pollTimer);
  const turn = ++refreshes;
  const loads = [filling(["requests"], requestList.load()), loadOpenRequest()];
  if (me?.operator) {
    loads.push(filling(["situation", "recovery", "now", "history"], loadStatus(turn)));
    loads.push(filling(["findings"], findingList.load()));
  } else {
    document.title = "Requests to decide · Holdfast";
  }
  const results = await Promise.allSettled(loads);
  if (turn !== refreshes) return;
  pollTimer = setTimeout(refresh, POLL_MS);
  const problems = results.flatMap((one) => ("reason" in one ? asProblem(one.reason) : []));
  const refusal = problems.find(({ status }) => status === 401 || status === 403);
  if (refusal) return askForToken(`Sign in again to carry on. ${refusal.message}`);
  failure = problems[0]?.message ?? "";
  if (!failure) updatedAt = Date.now();
  showTabs();
  showAbout();
  showFreshness();
}

/**
 * The page is only hidden, so a form survives a token that expires while it is being filled.
 * @param {string} problem
 */
function askForToken(problem) {
  sessionStorage.removeItem(TOKEN_KEY);
  wasDialogOpen ||= dialog.open;
  dialog.close();
  document.title = "Sign in · Holdfast";
  byId("console").hidden = byId("sign-out").hidden = true;
  byId("sign-in").hidden = false;
  show("person");
  show("freshness");
  show("sign-in-problem", problem);
  tokenInput.focus();
}

/** @param {Me} person */
function enter(person) {
  // Nothing that one person saw or typed is left for the next.
  if (me && JSON.stringify(me) !== JSON.stringify(person)) return location.reload();
  me = person;
  const roles = [...(me.operator ? ["operator"] : []), ...me.authorities].join(", ");
  show("person", h("strong", {}, theirs(me.subject)), h("span", { class: "quiet" }, ` ${roles}`));
  byId("sign-in").hidden = true;
  byId("sign-out").hidden = !sessionStorage.getItem(TOKEN_KEY);
  byId("welcome").hidden = me.operator;
  byId("console").hidden = false;
  byId("console").classList.toggle("operator", me.operator);
  if (wasDialogOpen) openDialog(dialogKey, "");
  wasDialogOpen = false;
  showTabs();
  refresh();
}

/** @param {SubmitEvent} event */
async function signIn(event) {
  event.preventDefault();
  const token = tokenInput.value.trim().replace(/^Bearer +/i, "");
  tokenInput.value = "";
  if (!/^[!-~]+$/.test(token)) return askForToken("That does not look like a token or a key.");
  sessionStorage.setItem(TOKEN_KEY, token);
  await api("me").then(enter, (error) => askForToken(asProblem(error).message));
}

/** With no token, this succeeds behind a single sign-on proxy. */
async function start() {
  const hadToken = sessionStorage.getItem(TOKEN_KEY) !== null;
  try {
    enter(await api("me"));
  } catch (error) {
    const { status, message } = asProblem(error);
    askForToken(status === 401 && !hadToken ? "" : message);
  }
}

byId("sign-in").onsubmit = signIn;
byId("sign-out").onclick = () => {
  sessionStorage.removeItem(TOKEN_KEY);
  location.reload();
};
document.addEventListener("visibilitychange", () => document.hidden || refresh());
setInterval(showFreshness, 1000);
start();
