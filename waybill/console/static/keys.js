// A key presses the button, or enters the field, that names it in data-key.

import { on } from "./page.js";

const toggle = document.getElementById("use-shortcuts");
if (toggle) {
  toggle.checked = localStorage.getItem("shortcuts") !== "off";
  toggle.onchange = () => localStorage.setItem("shortcuts", toggle.checked ? "on" : "off");
}

const FIELDS = "textarea, select, input:not([type=checkbox], [type=range], [type=file])";

export function isShortcut(event) {
  const taken = event.ctrlKey || event.metaKey || event.altKey || event.target.matches(FIELDS);
  return toggle?.checked && !taken && !document.querySelector("dialog[open]");
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.target.matches(FIELDS)) event.target.blur();
  if (!isShortcut(event)) return;
  const named = document.querySelectorAll(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  const target = [...named].find((each) => each.checkVisibility());
  // A key that is held down must not decide one file after another.
  if (!target || (event.repeat && !("repeats" in target.dataset))) return;
  event.preventDefault();
  if (target.matches(FIELDS)) target.focus();
  else target.click();
});

on("keydown", "[data-sends]", (field, event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) field.form.requestSubmit();
});

// Enter would press the form's first button, and so make a decision that nobody chose.
on("keydown", "[data-no-submit]", (field, event) => {
  if (event.key === "Enter") event.preventDefault();
});
