// The player: frame steps, speed, and the comments on its timeline.

import { linkLoadedAhead } from "./claim.js";
import { call } from "./forms.js";
import { isShortcut } from "./keys.js";
import { element, showProblem } from "./messages.js";
import { on, onEachRender } from "./page.js";
import { place } from "./regions.js";
import { followTranscript } from "./transcript.js";

// A seek to a frame's exact start can land on the one before.
const NUDGE = 0.002;

function clock(seconds) {
  const hundredths = Math.floor(seconds * 100 + 1e-6);
  const rest = ((hundredths % 6000) / 100).toFixed(2).padStart(5, "0");
  return `${Math.floor(hundredths / 6000)}:${rest}`;
}

class Player extends HTMLElement {
  frameStart = 0;
  #stepping = false;
  #renewedAt = 0;

  connectedCallback() {
    this.style.setProperty("--ratio", this.dataset.ratio);
    const shown = this.querySelector("video, img");
    shown.addEventListener("error", () => this.#renewLink(shown));
    const ahead = linkLoadedAhead(this.dataset.media);
    if (ahead) shown.src = ahead;
    const video = (this.video = this.querySelector("video"));
    if (!video) return;
    video.preload = "auto";
    this.slider = this.querySelector("[type=range]");
    this.speed = this.querySelector("select");
    this.speed.value = localStorage.getItem("speed") ?? "1";
    this.speed.onchange = () => this.changeSpeed(0);
    this.changeSpeed(0);
    this.slider.oninput = () => this.seek(this.slider.valueAsNumber);
    this.slider.onkeydown = (event) => {
      const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!direction) return;
      event.preventDefault();
      this.seek(video.currentTime + direction);
    };
    video.onclick = () => this.classList.contains("marking") || this.play();
    video.onplay = video.onpause = () => {
      this.classList.toggle("playing", !video.paused);
      this.querySelector("[data-do=play]").ariaLabel = video.paused ? "Play" : "Pause";
      if (!video.paused) this.showRegion();
    };
    video.ontimeupdate = () => this.showPosition();
    const onFrame = (_, { mediaTime }) => {
      this.frameStart = mediaTime;
      this.showPosition();
      this.dispatchEvent(new Event("frame"));
      video.requestVideoFrameCallback(onFrame);
    };
    video.requestVideoFrameCallback(onFrame);
    const start = Number(new URLSearchParams(location.search).get("t"));
    if (start > 0) this.seekInto(start);
  }

  play() {
    if (this.video.paused) this.video.play().catch(() => {});
    else this.video.pause();
  }

  seek(seconds) {
    this.video.currentTime = Math.min(Math.max(seconds, 0), this.slider.max);
    this.showRegion();
    this.showPosition();
  }

  // To where something starts.
  seekInto(seconds) {
    this.seek(seconds + NUDGE);
  }

  frameBack() {
    this.#step(async () => this.#goTo(this.frameStart - NUDGE));
  }

  // A browser tells no frame rate, and a screen recording has none: feel for the next frame.
  frameOn() {
    this.#step(async () => {
      const from = this.frameStart;
      for (let ahead = 1 / 60; from + ahead < this.video.duration; ahead += Math.max(1 / 60, ahead / 4)) {
        await this.#goTo(from + ahead + NUDGE);
        if (this.frameStart > from) return;
      }
    });
  }

  changeSpeed(steps) {
    const { speed, video } = this;
    speed.selectedIndex = Math.min(Math.max(speed.selectedIndex + steps, 0), speed.length - 1);
    video.playbackRate = video.defaultPlaybackRate = Number(speed.value);
    localStorage.setItem("speed", speed.value);
  }

  mute(button) {
    button.ariaPressed = this.video.muted = !this.video.muted;
  }

  fullScreen() {
    if (document.fullscreenElement) document.exitFullscreen();
    else if (this.requestFullscreen) this.requestFullscreen();
    else this.video.webkitEnterFullscreen();
  }

  showRegion(region) {
    place(this.querySelector("[data-shown]"), region);
  }

  showPosition() {
    const now = Math.min(this.video.currentTime, this.slider.max);
    this.slider.value = now;
    this.slider.ariaValueText = clock(now);
    this.slider.style.setProperty("--played", `${(100 * now) / this.slider.max}%`);
    for (const label of document.querySelectorAll("[data-position]")) label.textContent = clock(now);
    const form = document.getElementById("comment");
    if (form) form.elements.offset.value = Math.floor(now * 1000) / 1000;
  }

  showMarkers() {
    const moments = [...document.querySelectorAll("[data-comment][data-at]")];
    const markers = moments.map((moment) => {
      const ariaLabel = `Comment by ${moment.dataset.comment} at ${clock(moment.dataset.at)}`;
      const marker = element("button", { ariaLabel, title: moment.parentElement.innerText });
      marker.onclick = () => moment.click();
      marker.style.left = `${(100 * moment.dataset.at) / this.slider.max}%`;
      return marker;
    });
    this.querySelector(".markers").replaceChildren(...markers);
  }

  async #step(move) {
    if (this.#stepping) return;
    this.#stepping = true;
    this.video.pause();
    await move();
    this.#stepping = false;
  }

  #goTo(seconds) {
    return new Promise((resolve) => {
      this.addEventListener("frame", resolve, { once: true });
      // A seek within one frame need not present it again.
      this.video.addEventListener("seeked", () => setTimeout(resolve, 250), { once: true });
      this.seek(seconds);
    });
  }

  // Links expire, and a page may be open all day.
  async #renewLink(shown) {
    const isNew = Date.now() - this.#renewedAt < 10_000;
    this.#renewedAt = Date.now();
    const { url } = isNew ? {} : await call(this.dataset.link).catch(() => ({}));
    if (!url) return showProblem({ title: "This cannot be shown", message: "The file could not be loaded. Reload the page to try again." });
    const { currentTime } = shown;
    shown.src = url;
    if (currentTime) shown.currentTime = currentTime;
  }
}
customElements.define("waybill-player", Player);
followTranscript();

const player = () => document.querySelector("waybill-player");

onEachRender(() => {
  if (!player()?.video) return;
  player().showMarkers();
  player().showPosition();
});

on("click", "[data-do]", (button) => player()[button.dataset.do](button));
on("focusin", "#comment textarea", () => player()?.video?.pause());

on("click", ".moment", ({ dataset }) => {
  if (!player()) return;
  if (dataset.at && player().video) {
    if (dataset.comment) player().video.pause();
    player().seek(Number(dataset.at));
  }
  player().showRegion(dataset.region);
  player().scrollIntoView({ block: "nearest" });
});

document.addEventListener("keydown", (event) => {
  const video = player()?.video;
  if (!video || !isShortcut(event)) return;
  const act = {
    " ": !event.target.matches("button, a, summary, [type=checkbox]") && (() => player().play()),
    j: () => player().seek(video.currentTime - 5),
    l: () => player().seek(video.currentTime + 5),
    "<": () => player().changeSpeed(-1),
    ">": () => player().changeSpeed(1),
  }[event.key];
  if (!act) return;
  event.preventDefault();
  act();
});
