// Messages wait here, in the browser's storage, until the server has them.
// Each has a key, so sending one twice stores it once.
import { Table } from "./database.js";

export function newKey() {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (n) => n.toString(36)).join("-");
}

function body(message) {
  if (message.files.length === 0) {
    return JSON.stringify({ text: message.text, private: message.private });
  }
  const form = new FormData();
  form.append("text", message.text);
  form.append("private", message.private);
  message.files.forEach((file) => form.append(file.voice ? "voice" : "file", new Blob([file.bytes]), file.name));
  return form;
}

export class Outbox {
  // changed is called with the messages that the conversation does not yet show.
  constructor(account, changed) {
    this.table = new Table(`outbox-${account}`, "messages");
    this.changed = changed;
    this.messages = [];
    this.failures = 0;
  }

  async load() {
    const saved = await this.table.all();
    this.messages = saved.sort((a, b) => a.time - b.time);
    this.changed(this.messages);
  }

  // A message with a label stands for the press of a button.
  async add({ text, files = [], label = "", inPrivate = false }) {
    const key = (label ? "press-" : "") + newKey();
    const message = { key, time: Date.now(), text, files, label, private: inPrivate };
    await this.table.write((store) => store.put(message));
    this.messages.push(message);
    this.changed(this.messages);
    this.flush();
  }

  async remove(key) {
    if (this.messages.some((message) => message.key === key)) {
      this.messages = this.messages.filter((message) => message.key !== key);
      this.changed(this.messages);
      await this.table.write((store) => store.delete(key));
    }
  }

  retry(message) {
    message.problem = "";
    this.changed(this.messages);
    this.flush();
  }

  // flush sends one message at a time, so that they arrive in order.
  async flush() {
    const message = this.messages.find((m) => !m.problem && !m.sent);
    if (this.busy || !message || !navigator.onLine) {
      return;
    }
    clearTimeout(this.timer);
    this.busy = true;
    const settled = await this.send(message).catch(() => false);
    this.busy = false;
    this.failures = settled ? 0 : this.failures + 1;
    this.timer = setTimeout(() => this.flush(), settled ? 0 : Math.min(500 * 2 ** this.failures, 30000));
    this.changed(this.messages);
  }

  // send reports whether the server took the message or refused it for good.
  async send(message) {
    const response = await fetch("/api/messages", {
      method: "POST",
      headers: { "Idempotency-Key": message.key },
      body: body(message),
      signal: AbortSignal.timeout(message.files.length ? 600000 : 20000),
    });
    if (response.ok) {
      message.sent = true;
      await this.table.write((store) => store.delete(message.key));
    } else if ([400, 413, 422].includes(response.status)) {
      message.problem = (await response.json().catch(() => ({ error: "it is too large for the proxy" }))).error;
      await this.table.write((store) => store.put(message));
    }
    return Boolean(message.sent || message.problem);
  }
}
