// What every page has.

import "./forms.js";
import "./keys.js";
import "./claim.js";
import "./uploader.js";
import { notify, notifyOfEarlierPage } from "./messages.js";
import { on, onEachRender } from "./page.js";

const thisYear = new Date().getFullYear();
const selectable = () => [...document.querySelectorAll("[type=checkbox][name=item]")];

onEachRender(() => {
  for (const time of document.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    const year = date.getFullYear() === thisYear ? undefined : "numeric";
    const parts = { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
    time.textContent = date.toLocaleString([], parts);
    time.title = date.toLocaleString([], { dateStyle: "full", timeStyle: "long" });
  }
  countSelected();
});

on("click", "[data-open]", (button) => document.getElementById(button.dataset.open).showModal());
on("click", "[data-close]", (button) => button.closest("dialog").close());

on("click", "[data-reveal]", (button) => {
  const form = document.getElementById(button.dataset.reveal);
  form.classList.add("revealed");
  form.elements.text.focus();
});

on("click", "[data-copy]", async (button) => {
  const url = new URL(button.dataset.copy, location).href;
  try {
    await navigator.clipboard.writeText(url);
    notify("Link copied. It always shows the current cut.");
  } catch {
    prompt("Copy this link:", url);
  }
});

on("click", "[data-tag]", (button) => {
  const { tags } = button.form.elements;
  tags.value = [tags.value.trim(), button.dataset.tag].filter(Boolean).join(", ");
  tags.focus();
  button.remove();
});

on("change", "[data-filter]", (form) => form.requestSubmit());

function countSelected() {
  const output = document.querySelector("[data-selected]");
  if (output) output.value = selectable().filter((box) => box.checked).length;
}

on("change", "[name=item]", countSelected);
on("click", "[data-select]", (button) => {
  for (const box of selectable()) box.checked = button.dataset.select === "all";
  countSelected();
});

addEventListener("beforeunload", () => {
  document.body.classList.add("loading");
  // A download starts like a visit, and then leaves the page where it is.
  setTimeout(() => document.body.classList.remove("loading"), 8000);
});
addEventListener("pageshow", () => document.body.classList.remove("loading"));

notifyOfEarlierPage();
