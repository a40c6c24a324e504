// How events, previews and unsent messages look.
import { frameBlocks } from "./blocks.js";
import { button, make } from "./dom.js";
import { when } from "./time.js";

export const isMine = (event) => event.type === "message" || event.type === "chat-command";

// isShown leaves out what is only there for the record: a pass, and the command behind a button.
export const isShown = (event) => event.type !== "pass" && !(event.key || "").startsWith("press-");

// idOf tells apart the events of the shared and the private stream, whose seqs overlap.
export const idOf = (event) => `${event.private ? "p" : "s"}${event.seq}`;

function size(bytes) {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

function download(file) {
  const link = make("a", { className: "file", href: file.url, download: file.name }, make("b", {}, file.name));
  link.append(make("span", {}, `${size(file.size)} · Download`));
  return link;
}

// A picture or a recording that cannot be loaded or played becomes a download.
function attachment(file) {
  if (file.image) {
    const src = `${file.url}${file.url.includes("?") ? "&" : "?"}thumbnail`;
    const image = make("img", { loading: "lazy", src, alt: file.name });
    const link = make("a", { className: "photo", href: file.url, target: "_blank" }, image);
    image.onerror = () => link.replaceWith(download(file));
    return link;
  }
  if (file.audio) {
    const audio = make("audio", { controls: true, preload: "metadata", src: file.url, title: file.name });
    audio.onerror = () => audio.replaceWith(download(file));
    return audio;
  }
  return download(file);
}

// The server makes html from Markdown, and it holds no raw HTML.
function addProse(node, html) {
  const prose = make("div", { className: "prose", innerHTML: html || "" });
  node.classList.toggle("wide", frameBlocks(prose));
  node.append(prose);
}

// The notes around a transcript are written for the model.
function withoutVoiceNotes(text) {
  return text
    .replace(/^\[A voice note, transcribed:\] (.*)$/gm, "“$1”")
    .replace(/^\[A voice note, not transcribed: no \[\[model.*$/gm, "Not transcribed: the owner has not set that up.")
    .replace(/^\[A voice note, not transcribed: .*$/gm, "This could not be transcribed.");
}

function addWords(node, event) {
  const text = event.text || "";
  if (event.erased && (!text || text === "[forgotten]")) {
    node.append(make("p", { className: "muted" }, "This was erased."));
  } else if (isMine(event) && (event.files || []).some((file) => file.audio)) {
    node.append(make("p", { className: "typed" }, withoutVoiceNotes(text)));
  } else if (isMine(event) && !text.includes("`")) {
    node.append(make("p", { className: "typed" }, text));
  } else {
    addProse(node, event.html);
  }
}

function choices(event, press) {
  const buttons = event.buttons.map((choice) => button(choice.label, () => press(choice.command, choice.label)));
  if (event.approval) {
    buttons[0].className = "approve";
    buttons[1].className = "deny";
  }
  const node = make("div", { className: "choices" }, ...buttons);
  node.dataset.decision = event.decision;
  return node;
}

function kindOf(event) {
  if (isMine(event)) {
    return "mine";
  }
  return event.type === "notice" && !event.buttons ? "aside" : "theirs";
}

// press is called with the command and the label of a button.
export function bubble(event, name, press) {
  const speaker = make("span", { className: "visually-hidden" }, isMine(event) ? "You: " : `${name}: `);
  const node = make("article", { className: kindOf(event) }, speaker, ...(event.files || []).map(attachment));
  node.classList.toggle("secret", Boolean(event.private));
  node.dataset.id = idOf(event);
  addWords(node, event);
  if (event.buttons) {
    node.append(choices(event, press));
  }
  const time = make("time", { dateTime: event.time }, when(new Date(event.time)));
  node.append(make("small", { className: "stamp" }, event.private ? "🔒 Private · " : "", time));
  return node;
}

export function previewBubble(preview) {
  const node = make("article", { className: "theirs preview" });
  node.classList.toggle("secret", Boolean(preview.private));
  addProse(node, preview.html);
  node.append(make("small", {}, preview.private ? "🔒 Private · Writing…" : "Writing…"));
  return node;
}

export function unsentBubble(message, outbox) {
  const files = message.files.map((file) => make("p", { className: "file" }, file.voice ? "Voice note" : file.name));
  const node = make("article", { className: "mine unsent" }, ...files);
  node.classList.toggle("secret", message.private);
  node.append(make("p", { className: "typed" }, message.label || message.text));
  if (message.problem) {
    const retry = button("Try again", () => outbox.retry(message));
    const remove = button("Delete", () => outbox.remove(message.key));
    node.classList.add("failed");
    node.append(make("small", {}, `Not sent: ${message.problem}.`));
    node.append(make("div", { className: "choices" }, retry, remove));
  } else if (message.sent) {
    node.append(make("small", {}, "Sent"));
  } else {
    node.append(make("small", {}, navigator.onLine && !outbox.failures ? "Sending…" : "Will be sent when connected"));
  }
  return node;
}
