// The dialog, and the form that every action goes through. Polling never rebuilds a form.

/**
 * @typedef {object} Action
 * @property {string} label
 * @property {"primary" | "danger"} look
 * @property {string} path
 * @property {(fields: FormData) => object} [body] what is sent beside the reason
 * @property {(fields: FormData) => string | false} [objection] why it cannot be sent yet
 * @property {(fields: FormData) => string} [warning] has it confirmed first
 * @property {(answer: any) => void} done
 */

const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));

/** What the dialog is about. Closing it keeps its form, so a stray Escape loses nothing. */
let dialogKey = "";
let isSending = false;

/**
 * @param {string} key
 * @param {string} title
 * @returns {boolean} whether it starts empty
 */
function openDialog(key, title) {
  const isNew = key !== dialogKey;
  if (isNew) {
    dialogKey = key;
    show("dialog-title", title);
    show("dialog-facts");
    tell("plain");
    setForm(null);
  }
  if (!dialog.open) dialog.showModal();
  byId("dialog-title").focus();
  return isNew;
}

/**
 * @param {string} tone
 * @param {Child[]} words
 */
function tell(tone, ...words) {
  byId("dialog-notice").className = `notice ${tone}`;
  show("dialog-notice", ...words);
}

/** @param {?HTMLFormElement} form */
const setForm = (form) => byId("dialog-form").replaceChildren(form ?? "");

/**
 * @param {string} tone
 * @param {string} outcome
 */
function finish(tone, outcome) {
  setForm(null);
  tell(tone, outcome);
  byId("dialog-notice").focus();
}

/**
 * @param {string} legend
 * @param {"checkbox" | "radio"} type
 * @param {string} name
 * @param {{id: string, text: string}[]} options
 */
function choices(legend, type, name, options) {
  const boxes = options.map(({ id, text }) =>
    h("label", { class: "choice" }, h("input", { type, name, value: id }), h("span", {}, text)),
  );
  return h("fieldset", {}, h("legend", {}, legend), ...boxes);
}

/**
 * @param {string} question
 * @param {Action} action
 * @param {HTMLElement} place
 * @returns {Promise<boolean>}
 */
function confirmed(question, action, place) {
  return new Promise((resolve) => {
    /** @type {(answer: boolean) => (event: MouseEvent) => void} */
    const answerWith = (answer) => (event) => {
      if (event.detail > 1) return; // The second half of a double click confirms nothing.
      panel.remove();
      resolve(answer);
    };
    const back = button({ "aria-describedby": "question" }, answerWith(false), "Go back");
    const label = `Yes, ${action.label.toLowerCase()}`;
    const yes = button({ class: action.look }, answerWith(true), label);
    const panel = h(
      "div",
      { class: "confirmation" },
      h("p", { id: "question" }, h("strong", {}, "This cannot be undone. "), question),
      h("div", { class: "buttons" }, back, yes),
    );
    place.append(panel);
    back.focus();
    panel.scrollIntoView({ block: "nearest" });
  });
}

/**
 * @param {Action} action
 * @param {FormData} fields
 * @returns {Promise<string>} what went wrong, if anything did
 */
async function send(action, fields) {
  const reason = String(fields.get("reason")).trim();
  isSending = true;
  try {
    action.done(await api(action.path, { ...action.body?.(fields), ...(reason && { reason }) }));
    return "";
  } catch (error) {
    const { status, message } = asProblem(error);
    return status ? message : `${message} It may still have been done, so check before you retry.`;
  } finally {
    isSending = false;
    refresh();
  }
}

/**
 * @param {Child} questions what comes before the reason
 * @param {{required: boolean, note: string}} reasonRule
 * @param {Action[]} actions
 */
function actionForm(questions, { required, note }, actions) {
  const reason = h("textarea", { id: "reason", name: "reason", "aria-describedby": "reason-note" });
  reason.required = required;
  const problem = h("p", { class: "notice bad", role: "alert" });
  const progress = h("p", { class: "notice info", role: "status" });
  const buttons = h("div", { class: "buttons" });
  const inputs = h(
    "fieldset",
    {},
    questions,
    h("label", { for: "reason" }, required ? "Reason" : "Note (optional)"),
    reason,
    h("p", { id: "reason-note", class: "hint" }, note),
  );
  const form = h("form", {}, inputs, problem, progress, buttons);
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = () => problem.replaceChildren();

  /** @param {string} text */
  function complain(text) {
    problem.replaceChildren(h("span", {}, text));
    problem.scrollIntoView({ block: "nearest" });
  }

  /**
   * @param {Action} action
   * @param {HTMLElement} pressed
   */
  async function attempt(action, pressed) {
    const fields = new FormData(form);
    const lacksReason = required && !reason.value.trim();
    const objection = action.objection?.(fields) || (lacksReason && "Give a reason first.");
    if (objection) return complain(objection);
    problem.replaceChildren();
    inputs.disabled = buttons.hidden = true;
    if (!action.warning || (await confirmed(action.warning(fields), action, form))) {
      progress.append("Working on it…");
      const failure = await send(action, fields);
      progress.replaceChildren();
      if (failure) complain(failure);
    }
    inputs.disabled = buttons.hidden = false;
    pressed.focus();
  }

  for (const action of actions) {
    const label = action.warning ? `${action.label}…` : action.label;
    const pressed = button({ class: action.look }, () => attempt(action, pressed), label);
    buttons.append(pressed);
  }
  return form;
}

// It stays open while an action runs, so that the outcome is seen, and beside the right request.
byId("dialog-close").onclick = () => dialog.close();
dialog.onclose = () => isSending && dialog.showModal();
