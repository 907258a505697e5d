// Keeps a draft in this browser: its words in localStorage, and its unsent files in IndexedDB.

const keyOf = (name) => `draft/${document.querySelector("main").dataset.person}/${name}`;

export const readDraft = (name) => JSON.parse(localStorage.getItem(keyOf(name)));
export const writeDraft = (name, draft) => localStorage.setItem(keyOf(name), JSON.stringify(draft));
export const dropDraft = (name) => localStorage.removeItem(keyOf(name));

const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

// A browser may refuse to keep a file. After a reload the person is then asked for it again.
async function withFiles(use) {
  try {
    const opening = indexedDB.open("waybill");
    opening.onupgradeneeded = () => opening.result.createObjectStore("files");
    const database = await settled(opening);
    return await settled(use(database.transaction("files", "readwrite").objectStore("files")));
  } catch {
    return undefined;
  }
}

export const keepFile = (id, file) => withFiles((files) => files.put(file, id));
export const keptFile = (id) => withFiles((files) => files.get(id));
export const dropFile = (id) => withFiles((files) => files.delete(id));
