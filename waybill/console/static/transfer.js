// Sends a file's parts straight to the object store. It works in rounds, each of which asks what is
// missing and gets fresh links: that mends a reload, a lost connection and an expired link alike.

import { call } from "./forms.js";

const PARTS_AT_ONCE = 3;
const SILENT_MILLISECONDS = 30_000;

export class UnreadableFile extends Error {}

function put({ url, offset, size }, file, signal, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    const abort = () => request.abort();
    let watch = setTimeout(abort, SILENT_MILLISECONDS);
    request.upload.onprogress = ({ loaded }) => {
      clearTimeout(watch);
      watch = setTimeout(abort, SILENT_MILLISECONDS);
      onProgress(loaded);
    };
    request.onloadend = () => {
      clearTimeout(watch);
      signal.removeEventListener("abort", abort);
      if (request.status === 200) resolve();
      else reject({ status: 0, title: "The file store cannot be reached" });
    };
    signal.addEventListener("abort", abort);
    request.open("PUT", url);
    request.send(file.slice(offset, offset + size));
  });
}

async function sendParts(parts, file, signal, onProgress) {
  if (!parts.length) return;
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    throw new UnreadableFile();
  }
  const left = new Map(parts.map((part) => [part, part.size]));
  const report = () => onProgress(1 - [...left.values()].reduce((a, b) => a + b) / file.size);
  const waiting = [...parts];
  const work = async () => {
    while (waiting.length && !signal.aborted) {
      const part = waiting.shift();
      await put(part, file, signal, (sent) => {
        left.set(part, part.size - sent);
        report();
      });
    }
  };
  report();
  const outcomes = await Promise.allSettled(Array.from({ length: PARTS_AT_ONCE }, work));
  const failed = outcomes.find((outcome) => outcome.reason);
  if (failed) throw failed.reason;
}

const pause = (milliseconds) =>
  new Promise((resolve) => {
    setTimeout(resolve, milliseconds);
    addEventListener("online", resolve, { once: true });
  });

const mayPass = (problem) => problem.status === 0 || problem.status >= 503 || problem.reason === "UPLOAD_INCOMPLETE";

// Resolves to the media once it is inspected. `fields` must be the same on every try.
export async function transfer({ url, fields, file, signal, onMedia, onProgress, onTrouble }) {
  const csrf_token = document.querySelector("[name=csrf_token]").value;
  for (let delay = 500; ; delay = Math.min(2 * delay, 10_000)) {
    try {
      signal.throwIfAborted();
      let media = await call(url, { ...fields, csrf_token });
      onMedia(media);
      await sendParts(media.parts, file, signal, onProgress);
      while (["UPLOADING", "UPLOADED"].includes(media.state)) {
        signal.throwIfAborted();
        onProgress(1);
        media = await call(`${url}/${media.id}/complete`, { csrf_token });
        if (media.state === "UPLOADED") await pause(500);
      }
      return media;
    } catch (problem) {
      if (signal.aborted || !mayPass(problem)) throw problem;
      onTrouble(problem);
      await pause(delay);
    }
  }
}
