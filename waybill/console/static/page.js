// Brings the page up to date in place, and loses nothing that was typed or is playing.
// Only elements with data-live are replaced. While one has data-poll, that happens by itself.

import { announce } from "./messages.js";

export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}

export function onEachRender(handle) {
  document.addEventListener("rendered", handle);
  handle();
}

// Not `form.id`, which a field named "id" hides.
const idOf = (element) => element.getAttribute("id");

function isChanged(field) {
  if (field.type === "checkbox") return field.checked !== field.defaultChecked;
  if (field.type === "select-one") {
    return field.selectedIndex !== Math.max(0, [...field.options].findIndex((o) => o.defaultSelected));
  }
  return field.matches("input, textarea") && field.value !== field.defaultValue;
}

const changedFields = (form) => [...form.elements].filter(isChanged);

function copyChanges(form, twin) {
  for (const field of changedFields(form)) {
    const same = [...twin.elements].find(
      (other) => other.name === field.name && (field.type !== "checkbox" || other.value === field.value),
    );
    if (same) Object.assign(same, { checked: field.checked, value: field.value });
  }
  twin.className = form.className;
}

// A form that someone has typed in keeps the version that they saw, so that it cannot overwrite a
// change unseen. After a conflict they have been told, and their words move to the new form.
function carryForms(region, fresh, { sent, conflict }) {
  const homeless = [];
  for (const form of region.querySelectorAll("form[id]")) {
    if (form === sent || !changedFields(form).length) continue;
    const twin = fresh.getElementById(idOf(form));
    if (!twin) homeless.push(...changedFields(form).filter((field) => field.matches("textarea, [type=text], input:not([type])")));
    else if (conflict) copyChanges(form, twin);
    else twin.replaceWith(form);
  }
  return homeless.map((field) => field.value).filter(Boolean);
}

function renewOtherForms(fresh, names) {
  for (const form of document.querySelectorAll("form[id]:not([data-live] form)")) {
    for (const name of names) {
      const value = fresh.getElementById(idOf(form))?.elements[name]?.value;
      if (value) form.elements[name].value = value;
    }
  }
}

function rememberFocus() {
  const field = document.activeElement;
  const form = field.form && idOf(field.form);
  const place = form && [...field.form.elements].indexOf(field);
  const region = field.closest("[data-live]")?.id;
  return () => {
    if (!region || document.activeElement !== document.body) return;
    const twin = field.isConnected ? field : document.getElementById(form)?.elements[place];
    if (twin?.checkVisibility()) return twin.focus({ preventScroll: true });
    const around = document.getElementById(region);
    around.tabIndex = -1;
    around.focus({ preventScroll: true });
  };
}

let latest = 0;

// `sent` is a form that was just saved. Returns the typed texts whose form is gone.
export async function refresh({ sent, conflict, spent, polled } = {}) {
  const turn = ++latest;
  const reply = await fetch(location.href, { redirect: "manual" });
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!reply.ok || (polled && (turn !== latest || isInUse()))) return [];
  const subject = (page) => page.querySelector("main").dataset.subject;
  if (subject(fresh) !== subject(document)) return [];

  const spoken = () => document.querySelector("[data-announce]")?.textContent.trim();
  const [restoreFocus, spokenBefore] = [rememberFocus(), spoken()];
  const open = [...document.querySelectorAll("[data-live] [open]")].filter((each) => !each.contains(sent ?? null));
  const homeless = [];
  if (conflict) renewOtherForms(fresh, ["csrf_token", "version", ...(spent ? ["operation_id"] : [])]);
  for (const region of document.querySelectorAll("[data-live]")) {
    const twin = fresh.getElementById(region.id);
    if (!twin) continue;
    homeless.push(...carryForms(region, fresh, { sent, conflict }));
    region.replaceWith(twin);
  }
  for (const { id } of open) {
    const twin = document.getElementById(id);
    if (twin instanceof HTMLDialogElement) twin.showModal();
    else if (twin) twin.open = true;
  }
  document.title = fresh.title;
  restoreFocus();
  document.dispatchEvent(new Event("rendered"));
  if (spoken() && spoken() !== spokenBefore) announce(spoken());
  return homeless;
}

function isInUse() {
  const playing = [...document.querySelectorAll("[data-live] video")].some((video) => !video.paused);
  return playing || document.querySelector("dialog[open], [data-sending], [data-live] :is(textarea, input):focus");
}

async function poll(pause) {
  const waits = document.querySelector("[data-poll]");
  if (waits && !document.hidden && !isInUse()) await refresh({ polled: true }).catch(() => {});
  setTimeout(poll, pause, waits ? Math.min(pause * 1.2, 8000) : 700);
}
setTimeout(poll, 500, 700);
