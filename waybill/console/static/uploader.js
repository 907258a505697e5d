// The list of files that are being uploaded, and the draft that lets it outlast a reload.

import { dropDraft, dropFile, keepFile, keptFile, readDraft, writeDraft } from "./drafts.js";
import { call } from "./forms.js";
import { element, notify, showProblem } from "./messages.js";
import { refresh } from "./page.js";
import { transfer, UnreadableFile } from "./transfer.js";

const KEPT_FIELDS = ["operation_id", "community", "text", "rights"];

// crypto.randomUUID exists only on HTTPS and on localhost.
const newId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");
const markOf = (file) => [file.name, file.size, file.lastModified].join("/");

class Uploader extends HTMLElement {
  // By row: { fields, mark, alt }. The fields are those of the upload's first request.
  #entries = new Map();
  #stoppers = new Map();
  #finished = false;

  connectedCallback() {
    this.form = this.closest("form");
    this.attaches = this.dataset.after === "attach";
    const picker = this.querySelector("[type=file]");
    picker.onchange = () => {
      this.#take([...picker.files]);
      picker.value = "";
    };
    this.onclick = ({ target }) => target.closest("[data-remove]") && this.#discard(target.closest("li"));
    this.#acceptDrops(this.closest("dialog") ?? document.body);

    const draft = readDraft(this.dataset.draft);
    if (this.attaches) this.#joinForm(draft?.values ?? {});
    for (const entry of draft?.entries ?? []) {
      const row = this.#addRow(entry);
      keptFile(entry.fields.operation_id).then((file) => this.#upload(row, file));
    }
    if (draft?.entries.length) this.closest("dialog")?.showModal();
  }

  #acceptDrops(zone) {
    zone.addEventListener("dragover", (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      this.classList.add("dragged-over");
    });
    zone.addEventListener("dragleave", () => this.classList.remove("dragged-over"));
    zone.addEventListener("drop", (event) => {
      if (!event.dataTransfer.files.length) return;
      event.preventDefault();
      this.classList.remove("dragged-over");
      this.#take([...event.dataTransfer.files].slice(0, this.dataset.replaces ? 1 : undefined));
    });
  }

  #joinForm(values) {
    const { form } = this;
    for (const [name, value] of Object.entries(values)) {
      const field = form.elements[name];
      if (field?.type === "checkbox") field.checked = value;
      else if (field) field.value = value;
    }
    form.addEventListener("input", () => this.#save());
    form.addEventListener("saved", () => this.#finish());
    form.querySelector("[data-discard]").onclick = () => this.#finish();
    form.addEventListener("submit", (event) => {
      this.#save();
      const obstacle = this.#obstacle();
      if (!obstacle) return;
      event.preventDefault();
      showProblem({ title: "The post is not ready", message: obstacle });
    });
  }

  #obstacle() {
    if (this.querySelector("li.bad")) return "Remove the file that cannot be used, or choose it again.";
    if (this.querySelector("li:not([data-attached])")) return "Wait until every file is uploaded.";
    const needsFile = this.form.querySelector("[name=community] :checked:not([data-text-only])");
    return needsFile && !this.querySelector("li") && "A post in this community needs a photo or a video.";
  }

  #save() {
    if (this.#finished) return;
    for (const [row, entry] of this.#entries) entry.alt = row.querySelector("[data-alt]")?.value;
    const fields = this.attaches ? KEPT_FIELDS.map((name) => this.form.elements[name]).filter(Boolean) : [];
    fields.push(...this.querySelectorAll("[data-alt][name]"));
    const values = fields.map((field) => [field.name, field.type === "checkbox" ? field.checked : field.value]);
    writeDraft(this.dataset.draft, { values: Object.fromEntries(values), entries: [...this.#entries.values()] });
  }

  #finish() {
    this.#finished = true;
    for (const row of this.#entries.keys()) this.#forget(row);
    dropDraft(this.dataset.draft);
  }

  async #take(files) {
    const valueOf = (name) => this.form?.elements[name]?.value ?? "";
    for (const file of files) {
      let [row] = [...this.#entries].find(([, entry]) => entry.mark === markOf(file)) ?? [];
      if (row && !row.classList.contains("bad")) continue;
      const described = { collection: valueOf("collection"), tags: valueOf("tags"), replaces: this.dataset.replaces };
      const fields = { operation_id: newId(), filename: file.name, size: file.size, ...described };
      row ??= this.#addRow({ fields, mark: markOf(file) });
      this.#save();
      keepFile(this.#entries.get(row).fields.operation_id, file);
      this.#upload(row, file);
    }
  }

  #addRow(entry) {
    const row = this.querySelector("template").content.firstElementChild.cloneNode(true);
    row.querySelector("[data-name]").textContent = entry.fields.filename;
    if (this.attaches) row.querySelector("[data-alt]").value = entry.alt ?? "";
    this.querySelector("ul").append(row);
    this.#entries.set(row, entry);
    return row;
  }

  async #upload(row, file) {
    const [entry, stopper] = [this.#entries.get(row), new AbortController()];
    const [bar, status] = ["progress", "[data-status]"].map((part) => row.querySelector(part));
    const say = (text, failed = false) => {
      if (status.textContent !== text) status.textContent = text;
      row.classList.toggle("bad", failed);
      bar.hidden = failed;
    };
    this.#stoppers.set(row, stopper);
    say("Starting…");
    try {
      const media = await transfer({
        url: this.dataset.url,
        fields: entry.fields,
        file,
        signal: stopper.signal,
        onMedia: (created) => (entry.media = created),
        onProgress: (share) => {
          bar.value = share;
          say(share < 1 ? "Uploading…" : "Checking…");
        },
        onTrouble: (problem) => say(navigator.onLine ? `${problem.title}. Trying again…` : "Offline. It carries on once you are back."),
      }).finally(() => this.#stoppers.delete(row));
      dropFile(entry.fields.operation_id);
      entry.media = media;
      if (media.failure) return say(media.failure, true);
      say("Uploaded");
      bar.hidden = true;
      this.#use(row, media);
    } catch (problem) {
      if (problem instanceof UnreadableFile) say("Choose this file again to carry on.", true);
      else if (problem.stale || problem.sign_in) say("Reload the page to carry on.", true);
      else say([...(problem.details ?? []), problem.message].join(" "), true);
    }
  }

  #use(row, media) {
    if (this.attaches) {
      row.querySelector(".poster").replaceChildren(element("img", { src: media.poster, alt: "" }));
      row.querySelector("[data-alt]").name = `alt-${media.id}`;
      row.append(element("input", { type: "hidden", name: "file", value: media.id }));
      row.dataset.attached = "";
      return;
    }
    const { filename } = this.#entries.get(row).fields;
    this.#forget(row);
    row.remove();
    if (this.dataset.after === "open") return location.assign(media.page);
    notify(`Uploaded: ${filename}`);
    refresh().catch(() => {});
  }

  #discard(row) {
    const media = this.#entries.get(row)?.media;
    const csrf_token = document.querySelector("[name=csrf_token]").value;
    if (media) call(`${this.dataset.url}/${media.id}/discard`, { csrf_token }).catch(() => {});
    this.#forget(row);
    row.remove();
    this.querySelector("[type=file]").focus();
  }

  #forget(row) {
    this.#stoppers.get(row)?.abort();
    if (this.#entries.has(row)) dropFile(this.#entries.get(row).fields.operation_id);
    this.#entries.delete(row);
    this.#save();
  }
}
customElements.define("waybill-uploader", Uploader);
