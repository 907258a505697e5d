// The transcript: it gives the player its captions, follows it, seeks, and opens a line to correct.
// Captions come from these lines and not from the WebVTT link, so a correction shows at once.

import { on, onEachRender } from "./page.js";

const NEW_LINE_SECONDS = 3;
const player = () => document.querySelector("waybill-player");
const wordsOf = (line) => line.querySelector("bdi").textContent;
// A cue's text is markup of its own kind.
const asCueText = (words) => words.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

let track;
let lines = [];

function showCaptions() {
  const wanted = localStorage.getItem("captions") !== "off";
  track.mode = wanted ? "showing" : "hidden";
  Object.assign(player().querySelector("[data-captions]"), { hidden: !lines.length, ariaPressed: wanted });
}

function follow() {
  const now = player().video.currentTime;
  const line = lines.findLast(({ dataset }) => dataset.start <= now);
  if (line?.ariaCurrent) return;
  document.querySelector("[data-line][aria-current]")?.removeAttribute("aria-current");
  if (!line) return;
  line.ariaCurrent = true;
  const list = line.parentElement;
  // Never from under someone who is reading it.
  if (!list.matches(":hover, :focus-within") || player().video.paused) {
    const hidden = line.offsetTop < list.scrollTop || line.offsetTop + line.offsetHeight > list.scrollTop + list.clientHeight;
    if (hidden) list.scrollTop = line.offsetTop - list.clientHeight / 3;
  }
}

export function followTranscript() {
  onEachRender(() => {
    const video = player()?.video;
    if (!video) return;
    if (!track) video.addEventListener("timeupdate", follow);
    track ??= video.addTextTrack("captions", "Transcript");
    lines = [...document.querySelectorAll("[data-line]")];
    for (const cue of [...(track.cues ?? [])]) track.removeCue(cue);
    for (const line of lines) track.addCue(new VTTCue(line.dataset.start, line.dataset.end, asCueText(wordsOf(line))));
    showCaptions();
    follow();
  });
}

on("click", "[data-captions]", () => {
  localStorage.setItem("captions", track.mode === "showing" ? "off" : "on");
  showCaptions();
});

on("click", ".line", (button) => {
  if (!player()) return;
  player().seekInto(Number(button.parentElement.dataset.start));
  player().scrollIntoView({ block: "nearest" });
});

on("click", "[data-correct]", (button) => {
  const [line, video] = [button.closest("[data-line]"), player()?.video];
  const now = Math.floor((video?.currentTime ?? 0) * 10) / 10;
  const fields = document.getElementById("correcting").elements;
  fields.transcript_version.value = button.closest("#transcript").dataset.version;
  fields.line.value = line?.dataset.line ?? "";
  fields.text.value = line ? wordsOf(line) : "";
  fields.start.value = line?.dataset.start ?? now;
  fields.end.value = line?.dataset.end ?? (now + NEW_LINE_SECONDS).toFixed(1);
  fields.remove.hidden = !line;
  video?.pause();
  if (video && line) player().seekInto(Number(line.dataset.start));
  document.getElementById("correct").showModal();
});

// A line that was only looked at is nothing typed, for page.js to keep.
document.addEventListener("close", ({ target }) => target.id === "correct" && target.querySelector("form").reset(), true);
