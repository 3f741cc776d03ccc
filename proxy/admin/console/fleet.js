// The fleet's page. Its search works on what has been read, so a hanging service cannot delay it.

import { byId } from "./elements.js";
import { Feed } from "./feeds.js";
import { showInbox } from "./inbox.js";
import { bindSearch, followPlace, place } from "./place.js";
import { showServices } from "./services.js";
import { api, showPerson, startSession } from "./session.js";
import { remember } from "./storage.js";

// An answer waits for the slowest service, as long as the fleet's `timeout` allows.
const READ_TIMEOUT_MS = 90000;
const STALE_AFTER_MS = 20000;

const search = () => (place().search ?? "").trim().toLowerCase();

/** @param {{services: Service[]}} first */
function enter(first) {
  let { services } = first;
  /** @type {?Inbox[]} */
  let inboxes = null;

  function showAll() {
    showServices(services, inboxes ?? [], search());
    if (inboxes) showInbox(inboxes, search());
  }

  async function loadServices() {
    const answer = await api("services");
    return () => showServices((services = answer.services), inboxes ?? [], search());
  }

  async function loadInbox() {
    /** @type {{services: Inbox[]}} */
    const answer = await api("inbox");
    return () => {
      inboxes = answer.services;
      showAll();
      const me = inboxes.find((inbox) => inbox.me)?.me;
      if (me) showPerson(me.subject, []);
    };
  }

  bindSearch(/** @type {HTMLInputElement} */ (byId("search")), { rows: "" });
  followPlace(() => {
    remember("fleet place", location.hash);
    showAll();
  });
  new Feed(["situation", "services"], loadServices, STALE_AFTER_MS).refresh();
  new Feed(["inbox"], loadInbox, STALE_AFTER_MS).refresh();
}

startSession({ route: "services", timeoutMs: READ_TIMEOUT_MS, enter });
