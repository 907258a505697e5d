// Sends forms without leaving the page, so that a refusal costs nothing that was typed.

import { clearProblems, notify, notifyOnNextPage, showProblem } from "./messages.js";
import { on, refresh } from "./page.js";

const UNREACHABLE = {
  status: 0,
  title: "The console cannot be reached",
  message: "Check your connection and send it again. It will not be done twice.",
};

// Resolves to the reply, or rejects with a problem.
export async function call(url, fields) {
  const options = fields && { method: "POST", body: new URLSearchParams(fields) };
  let reply, body;
  try {
    reply = await fetch(url, { ...options, headers: { Accept: "application/json" } });
    body = await reply.json();
  } catch {
    throw reply?.status === 413 ? { status: 413, title: "That is too long" } : UNREACHABLE;
  }
  if (!reply.ok) throw body;
  return body;
}

export async function report(problem) {
  const spent = problem.reason === "OPERATION_ID_REUSED";
  const typed = problem.stale ? await refresh({ conflict: true, spent }).catch(() => []) : [];
  showProblem(problem, typed);
}

async function send(form, button) {
  const fields = new FormData(form, button);
  const done = await call(form.getAttribute("action"), fields);
  form.dispatchEvent(new Event("saved"));
  if (done.location) {
    const staysHere = new URL(done.location, location).origin !== location.origin;
    notifyOnNextPage(done.notice);
    location.assign(done.location);
    // A link to the store is a download. Otherwise the form stays busy until the page is gone.
    return staysHere || new Promise((resolve) => addEventListener("pageshow", resolve));
  }
  // One's own change is no conflict for the page's other forms.
  for (const field of done.version ? document.getElementsByName("version") : []) {
    if (field.value === fields.get("version")) field.value = done.version;
  }
  const typed = await refresh({ sent: form }).catch(() => []);
  notify(done.notice);
  if (typed.length) showProblem({ title: "Some of what you typed was not sent" }, typed);
}

on("submit", "form[data-fields-only]", (form, event) => event.preventDefault());

on("submit", "form[method=post]:not([data-native])", async (form, event) => {
  if (event.defaultPrevented) return;
  event.preventDefault();
  if ("sending" in form.dataset) return;
  form.dataset.sending = "";
  event.submitter?.setAttribute("aria-busy", "true");
  clearProblems();
  try {
    await send(form, event.submitter);
  } catch (problem) {
    await report(problem);
  } finally {
    delete form.dataset.sending;
    event.submitter?.removeAttribute("aria-busy");
  }
});
