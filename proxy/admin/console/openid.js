// OpenID Connect's authorization-code flow, with PKCE. Holdfast relays the call for the tokens.

import { Problem, call } from "./http.js";
import { ROOT, forget, recall, remember } from "./storage.js";

const TIMEOUT_MS = 30000;

/**
 * @typedef {{issuer: string, client_id: string, scope: string,
 *   authorization_endpoint: string}} Provider
 * @typedef {{issuer: string, state: string, nonce: string, verifier: string,
 *   from: string}} Departure
 */

/** @param {Uint8Array} bytes */
function base64url(bytes) {
  const plain = btoa(String.fromCharCode(...bytes));
  return plain.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

const randomText = () => base64url(crypto.getRandomValues(new Uint8Array(32)));

/**
 * Not verified here: it came straight from the provider, and each service verifies what it is sent.
 * @param {unknown} idToken
 */
function nonceOf(idToken) {
  try {
    const claims = String(idToken).split(".")[1].replaceAll("-", "+").replaceAll("_", "/");
    return JSON.parse(atob(claims)).nonce;
  } catch {
    return null;
  }
}

/** @returns {Promise<Provider>} */
export const findProvider = () => call("login", { timeoutMs: TIMEOUT_MS });

export async function leaveForProvider() {
  if (!isSecureContext) throw new Problem(0, "Signing in this way needs the page to use HTTPS.");
  const { issuer, client_id, scope, authorization_endpoint } = await findProvider();
  if (!/^https?:\/\//i.test(authorization_endpoint)) {
    throw new Problem(0, "The provider's sign-in address is not a web address.");
  }
  const [state, nonce, verifier] = [randomText(), randomText(), randomText()];
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier));
  const parameters = {
    response_type: "code",
    client_id,
    scope,
    redirect_uri: ROOT.href,
    state,
    nonce,
    code_challenge: base64url(new Uint8Array(digest)),
    code_challenge_method: "S256",
  };
  const url = new URL(authorization_endpoint);
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  const from = location.origin + location.pathname + location.hash;
  remember("departure", { issuer, state, nonce, verifier, from });
  location.assign(url);
}

/**
 * Takes the provider's answer out of the address bar, if this page was loaded with one.
 * @returns {Promise<?{tokens: string[], from: string}>} tokens in the order to try them
 */
export async function returnFromProvider() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("code") && !answer.has("error")) return null;
  /** @type {?Departure} */
  const departure = recall("departure");
  forget("departure");
  history.replaceState(null, "", location.pathname);
  if (!departure || answer.get("state") !== departure.state) {
    throw new Problem(0, "That sign-in did not start in this tab, so it was refused.");
  }
  const from = departure.from.startsWith(ROOT.href) ? departure.from : ROOT.href;
  if (new URL(from).pathname === location.pathname) history.replaceState(null, "", from);
  if (answer.has("iss") && answer.get("iss") !== departure.issuer) {
    throw new Problem(0, "The answer came from another provider, so it was refused.");
  }
  if (answer.has("error")) {
    const words = [answer.get("error"), answer.get("error_description")].filter(Boolean);
    throw new Problem(0, `The provider did not sign you in: ${words.join(": ")}`);
  }
  const body = {
    code: answer.get("code"),
    code_verifier: departure.verifier,
    redirect_uri: ROOT.href,
  };
  const { access_token, id_token } = await call("login/token", { body, timeoutMs: TIMEOUT_MS });
  if (nonceOf(id_token) !== departure.nonce) {
    throw new Problem(0, "The provider's ID token is not for this sign-in, so it was refused.");
  }
  return { tokens: [access_token, id_token].filter(Boolean), from };
}
