// What this browser keeps between visits: half-written messages, the latest of the conversation, and its mode.
//
// A private conversation's history is never kept, and a private draft only until its tab is closed.
// Everything goes when the device is no longer paired, or is paired as someone else.
import { Table } from "./database.js";
import { newKey } from "./outbox.js";

const keptEvents = 50;
const keptCharacters = 500000;
const noFiles = [];
const draftFiles = new Table("draft", "files");

// read takes the storage by name, since a browser that blocks it throws at the first touch.
function read(storage, key) {
  try {
    return JSON.parse(window[storage].getItem(key));
  } catch (damagedOrBlocked) {
    return null;
  }
}

const draftKeys = () => Object.keys(localStorage).filter((key) => key.startsWith("draft"));

export async function dropEverything() {
  ["account", "history", "erased", "private", ...draftKeys()].forEach((key) => localStorage.removeItem(key));
  ["draft", "draft-key"].forEach((key) => sessionStorage.removeItem(key));
  await draftFiles.write((store) => store.clear());
}

// belongTo drops what was kept for any other account.
export async function belongTo(account) {
  if (localStorage.getItem("account") !== account) {
    await dropEverything();
    localStorage.setItem("account", account);
  }
}

// KeptDraft is where one tab keeps its draft: a text, its files, and whether it is private.
//
// A tab with no draft takes over the latest, since the tab that wrote it may have been closed.
// If that one is still open, it keeps its own again under a new key.
export class KeptDraft {
  // taken is called when another tab has taken this one's draft over.
  constructor(taken) {
    const account = localStorage.getItem("account");
    this.key = `draft-${newKey()}`;
    this.json = null; // what this tab last saw under its key
    addEventListener("storage", () => this.isTaken() && localStorage.getItem("account") === account && taken());
  }

  isTaken() {
    return localStorage.getItem(this.key) !== this.json;
  }

  async load() {
    const privateDraft = read("sessionStorage", "draft");
    if (privateDraft) {
      return { ...privateDraft, files: [] };
    }
    const timeOf = (key) => read("localStorage", key)?.time || 0;
    const keys = draftKeys().sort((a, b) => timeOf(b) - timeOf(a));
    const key = keys.find((other) => other === sessionStorage.getItem("draft-key")) || keys[0];
    if (!key) {
      return null;
    }
    [this.key, this.json] = [key, localStorage.getItem(key)];
    const draft = read("localStorage", key);
    const row = draft?.fileCount ? await draftFiles.get(key) : null;
    return draft && { ...draft, files: row ? row.files : [] };
  }

  // save stores the text before it returns, and the files by the time that it resolves.
  async save({ text, files, isPrivate }) {
    if (this.isTaken()) {
      [this.key, this.files] = [`draft-${newKey()}`, null];
    }
    // These go first, so that no older text comes back if there is no room for this one.
    localStorage.removeItem(this.key);
    sessionStorage.removeItem("draft");
    this.json = null;
    const filesSaved = this.saveFiles(isPrivate || files.length === 0 ? noFiles : files);
    if (text || files.length > 0) {
      const json = JSON.stringify({ text, private: isPrivate, fileCount: files.length, time: Date.now() });
      if (isPrivate) {
        sessionStorage.setItem("draft", json);
      } else {
        localStorage.setItem(this.key, json);
        this.json = json;
        sessionStorage.setItem("draft-key", this.key);
      }
    }
    await filesSaved;
  }

  // saveFiles skips the list that it was given last time, so that typing does not rewrite the files.
  async saveFiles(files) {
    const key = this.key;
    if (files !== this.files) {
      this.files = files;
      await draftFiles.write((store) => (files.length > 0 ? store.put({ key, files }) : store.delete(key)));
    }
  }
}

// wasPrivate is the mode that this browser last heard of, or null.
export const wasPrivate = () => read("localStorage", "private");

export function keepMode(isPrivate) {
  try {
    localStorage.setItem("private", isPrivate);
  } catch (refused) {
    console.warn("The mode cannot be kept for use offline.", refused); // the chat still works online
  }
}

export const keptHistory = () => read("localStorage", "history") || [];

// dropForgotten drops the history if something has been forgotten since it was kept.
export function dropForgotten(erased) {
  if (localStorage.getItem("erased") !== erased) {
    localStorage.removeItem("history");
  }
}

// keepHistory keeps the latest of these events that may be kept, and returns them.
// erased is the server's mark of what had been forgotten when they were read.
export function keepHistory(events, erased) {
  const latest = events.filter((event) => !event.private).slice(-keptEvents);
  const texts = latest.map((event) => JSON.stringify(event));
  let size = texts.reduce((sum, json) => sum + json.length, 0);
  while (size > keptCharacters) {
    size -= texts.shift().length;
  }
  try {
    localStorage.removeItem("history");
    localStorage.setItem("erased", erased);
    localStorage.setItem("history", `[${texts.join(",")}]`);
  } catch (refused) {
    console.warn("The history cannot be kept for use offline.", refused); // the chat still works online
  }
  return latest;
}
