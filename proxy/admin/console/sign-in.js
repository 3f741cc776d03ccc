// The sign-in form.

import { button, byId, h, show } from "./elements.js";
import { asProblem } from "./http.js";
import { findProvider, leaveForProvider } from "./openid.js";

/** @param {unknown} error */
const complain = (error) => show("sign-in-problem", asProblem(error).message);

/** Pasting does not wait for this, since the provider may be part of the outage. */
async function offerProvider() {
  let name = "your provider";
  let trouble = "";
  try {
    name = (await findProvider()).issuer.replace(/^https?:\/\/([^/]+).*/, "$1");
  } catch (error) {
    const { status, message } = asProblem(error);
    if (status !== 503) return;
    trouble = message;
  }
  const leave = () => leaveForProvider().catch(complain);
  show(
    "provider",
    button({ class: "primary" }, leave, `Sign in with ${name}`),
    trouble && h("p", { class: "notice warn" }, trouble),
    h("p", { class: "or hint" }, "or"),
  );
  byId("use-token").classList.remove("primary");
}

/**
 * @param {string} problem why it is asked for
 * @param {(token: string) => Promise<void>} use
 */
export function showSignIn(problem, use) {
  const input = h("input", {
    id: "token",
    type: "password",
    autocomplete: "off",
    spellcheck: "false",
    required: true,
    "aria-describedby": "token-hint",
  });
  const stays = "It stays in this tab until you sign out or close the tab.";
  const form = h(
    "form",
    { id: "sign-in", class: "card" },
    h("h2", {}, "Sign in"),
    h("p", { class: "quiet" }, "For operators, and for those who decide escalated requests."),
    h("p", { id: "sign-in-problem", class: "notice bad", role: "alert" }, problem),
    h("div", { id: "provider" }),
    h("label", { for: "token" }, "Access token or API key"),
    input,
    h("p", { id: "token-hint", class: "hint" }, stays),
    h("button", { id: "use-token", class: "primary" }, "Sign in"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    const token = input.value.trim().replace(/^Bearer +/i, "");
    input.value = "";
    if (/^[!-~]+$/.test(token)) use(token).catch(complain);
    else show("sign-in-problem", "That does not look like a token or a key.");
  };
  document.title = "Sign in · Holdfast";
  byId("door").replaceChildren(form);
  input.focus();
  offerProvider();
}
