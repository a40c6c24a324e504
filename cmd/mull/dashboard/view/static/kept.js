// What this browser keeps between visits: a half-written message, and the latest of the conversation.
//
// A private conversation's history is never kept, and a private draft only until its tab is closed.
// Everything goes when the device is no longer paired, or is paired as someone else.
import { Table } from "./database.js";

const keptEvents = 50;
const keptCharacters = 500000;
const draftFiles = new Table("draft", "files");

function read(storage, key) {
  try {
    return JSON.parse(storage.getItem(key));
  } catch (damaged) {
    return null;
  }
}

export async function dropEverything() {
  ["account", "history", "draft"].forEach((key) => localStorage.removeItem(key));
  sessionStorage.removeItem("draft");
  await draftFiles.write((store) => store.clear());
}

// belongTo drops what was kept for any other account.
export async function belongTo(account) {
  if (localStorage.getItem("account") !== account) {
    await dropEverything();
    localStorage.setItem("account", account);
  }
}

// A draft is its text, whether it is private, and how many files it has.
export function keepDraft(draft) {
  const [here, other] = draft.private ? [sessionStorage, localStorage] : [localStorage, sessionStorage];
  other.removeItem("draft");
  here.removeItem("draft"); // so that no older text comes back if there is no room for this one
  if (draft.text || draft.fileCount > 0) {
    here.setItem("draft", JSON.stringify(draft));
  }
}

export function keepDraftFiles(files) {
  return draftFiles.write((store) => (files.length > 0 ? store.put({ key: "draft", files }) : store.clear()));
}

export async function keptDraft() {
  const draft = read(sessionStorage, "draft") || read(localStorage, "draft");
  if (!draft) {
    return null;
  }
  const [row] = draft.private || !draft.fileCount ? [] : await draftFiles.all();
  return { ...draft, files: row ? row.files : [] };
}

export const keptHistory = () => read(localStorage, "history") || [];

export function keepHistory(events) {
  const latest = events.filter((event) => !event.private).slice(-keptEvents).map((event) => JSON.stringify(event));
  let size = latest.reduce((sum, json) => sum + json.length, 0);
  while (size > keptCharacters) {
    size -= latest.shift().length;
  }
  try {
    localStorage.removeItem("history");
    localStorage.setItem("history", `[${latest.join(",")}]`);
  } catch (refused) {
    console.warn("The history cannot be kept for use offline.", refused); // the chat still works online
  }
}
