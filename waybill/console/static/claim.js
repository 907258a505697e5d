// While a reviewer holds a claim: renews it, and loads the media that will come next.

import { call, report } from "./forms.js";
import { element } from "./messages.js";
import { onEachRender } from "./page.js";

const FRESH_MILLISECONDS = 5 * 60_000;
let timer, loadedAhead;

async function renew() {
  const form = document.getElementById("renew");
  if (!form) return;
  try {
    if (!document.querySelector("[data-sending]")) await call(form.action, new FormData(form));
  } catch (problem) {
    // Anything else may pass, and the claim counts until someone takes it over.
    const lost = problem.stale || problem.status === 404 || problem.status === 401;
    if (lost && !document.querySelector("[data-sending]")) await report(problem);
  }
  timer = setTimeout(renew, pauseFor(form));
}

// The form has the seconds that were left when it was made.
const pauseFor = (form) => 1000 * Math.min(Math.max(form.elements.seconds.value / 3, 1), 60);

// A link changes every few minutes, so the next page must use this one to find its bytes in the cache.
async function loadAhead({ ahead, media }) {
  const { url, kind } = await call(ahead);
  if (!url) return;
  loadedAhead = element(kind === "VIDEO" ? "video" : "img", { preload: "auto", src: url });
  sessionStorage.setItem("ahead", JSON.stringify({ media, url, time: Date.now() }));
}

const earlier = JSON.parse(sessionStorage.getItem("ahead"));

export function linkLoadedAhead(media) {
  return earlier?.media === media && Date.now() - earlier.time < FRESH_MILLISECONDS && earlier.url;
}

onEachRender(() => {
  const form = document.getElementById("renew");
  if (!form) timer = clearTimeout(timer);
  else timer ??= setTimeout(renew, pauseFor(form));
  const next = document.querySelector("[data-ahead]");
  if (next && !loadedAhead) {
    loadedAhead = true;
    loadAhead(next.dataset).catch(() => {});
  }
});
