// Marks an area of the picture for a comment, by dragging or with the arrow keys.
// A region is "x y width height", in fractions of the picture.

import { on, onEachRender } from "./page.js";

const SMALLEST = 0.02;
const within = (value, low, high) => Math.min(Math.max(value, low), high);
const field = () => document.getElementById("comment")?.elements.region;

export function place(box, region) {
  box.hidden = !region;
  if (!region) return;
  const [left, top, width, height] = region.split(" ").map((fraction) => `${100 * fraction}%`);
  Object.assign(box.style, { left, top, width, height });
}

function show() {
  const [box, region] = [document.querySelector("[data-drawn]"), field()?.value];
  if (!box) return;
  place(box, region);
  box.closest("waybill-player").classList.toggle("marking", Boolean(region));
  document.querySelector("[data-mark]")?.setAttribute("aria-pressed", Boolean(region));
}

function mark(x, y, width, height) {
  [x, y] = [x, y].map((start) => within(start, 0, 1 - SMALLEST));
  const region = [x, y, within(width, SMALLEST, 1 - x), within(height, SMALLEST, 1 - y)];
  // Rounded down, so that it never reaches past the edge.
  field().value = region.map((fraction) => Math.floor(fraction * 1e4) / 1e4).join(" ");
  show();
}

onEachRender(show);

on("click", "[data-mark]", () => {
  if (field().value) {
    field().value = "";
    return show();
  }
  document.querySelector("waybill-player video")?.pause();
  document.querySelector("[data-shown]").hidden = true;
  mark(0.35, 0.35, 0.3, 0.3);
  document.querySelector("[data-drawn]").focus();
});

on("pointerdown", ".marking .picture", (picture, down) => {
  const { left, top, width, height } = picture.getBoundingClientRect();
  const point = (event) => [within((event.clientX - left) / width, 0, 1), within((event.clientY - top) / height, 0, 1)];
  const [x0, y0] = point(down);
  picture.setPointerCapture(down.pointerId);
  picture.onpointermove = (move) => {
    const [x, y] = point(move);
    mark(Math.min(x0, x), Math.min(y0, y), Math.abs(x - x0), Math.abs(y - y0));
  };
  picture.onlostpointercapture = () => {
    picture.onpointermove = null;
    field().form.elements.text.focus({ preventScroll: true });
  };
});

on("keydown", "[data-drawn]", (box, event) => {
  const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!move && event.key !== "Enter") return;
  event.preventDefault();
  if (!move) return field().form.elements.text.focus();
  const [x, y, width, height] = field().value.split(" ").map(Number);
  const [dx, dy] = move.map((direction) => direction * SMALLEST);
  if (event.shiftKey) mark(x, y, width + dx, height + dy);
  else mark(Math.min(x + dx, 1 - width), Math.min(y + dy, 1 - height), width, height);
});
