// How events and unsent messages look.
import { button, make } from "./dom.js";

export const isMine = (event) => event.type === "message" || event.type === "chat-command";

function size(bytes) {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

function attachment(file) {
  if (file.image) {
    return make("a", { className: "photo", href: file.url, target: "_blank" }, make("img", { src: file.url, alt: file.name, loading: "lazy" }));
  }
  return make("a", { className: "file", href: file.url, download: file.name }, make("b", {}, file.name), make("span", {}, `${size(file.size)} · Download`));
}

function words(event) {
  if (event.erased && !event.text) {
    return make("p", { className: "muted" }, "This was erased.");
  }
  if (isMine(event) && !(event.text || "").includes("`")) {
    return make("p", { className: "typed" }, event.text || "");
  }
  // The server made this from Markdown, and it holds no raw HTML.
  const prose = make("div", { className: "prose", innerHTML: event.html || "" });
  prose.querySelectorAll("a").forEach((link) => Object.assign(link, { target: "_blank", rel: "noopener noreferrer" }));
  prose.querySelectorAll("pre").forEach((code) => { code.tabIndex = 0; }); // so that a keyboard can scroll it
  return prose;
}

// press is called with the command and the label of a button.
export function bubble(event, name, press) {
  const time = new Date(event.time);
  const kind = isMine(event) ? "mine" : event.type === "notice" && !event.buttons ? "aside" : "theirs";
  const node = make("article", { className: kind }, make("span", { className: "visually-hidden" }, isMine(event) ? "You: " : `${name}: `));
  node.classList.toggle("secret", Boolean(event.private));
  node.dataset.day = time.toDateString();
  node.append(...(event.files || []).map(attachment), words(event));
  if (event.buttons) {
    const choices = make("div", { className: "choices" }, ...event.buttons.map((b) => button(b.label, () => press(b.command, b.label))));
    choices.dataset.decision = event.decision;
    node.append(choices);
  }
  const clock = time.toLocaleTimeString([], { hour: "numeric", minute: "2-digit" });
  node.append(make("time", { dateTime: event.time }, event.private ? `🔒 Private · ${clock}` : clock));
  return node;
}

export function unsentBubble(message, outbox) {
  const node = make("article", { className: "mine unsent" }, ...message.files.map((file) => make("p", { className: "file" }, file.name)));
  node.classList.toggle("secret", message.private);
  node.append(make("p", { className: "typed" }, message.label || message.text));
  if (message.problem) {
    node.classList.add("failed");
    node.append(make("small", {}, `Not sent: ${message.problem}.`),
      make("div", { className: "choices" }, button("Try again", () => outbox.retry(message)), button("Delete", () => outbox.remove(message.key))));
  } else {
    node.append(make("small", {}, message.sent ? "Sent" : navigator.onLine && !outbox.failures ? "Sending…" : "Will be sent when connected"));
  }
  return node;
}

function dayName(day) {
  const date = new Date(day);
  const ago = Math.round((new Date().setHours(0, 0, 0, 0) - date) / 864e5);
  return ["Today", "Yesterday"][ago] || date.toLocaleDateString([], { weekday: "short", day: "numeric", month: "long", year: ago > 300 ? "numeric" : undefined });
}

// markDays puts a heading before each day's first bubble.
export function markDays(list) {
  list.querySelectorAll(".day").forEach((heading) => heading.remove());
  let day = "";
  for (const node of [...list.children]) {
    if (node.dataset.day !== day) {
      day = node.dataset.day;
      node.before(make("h2", { className: "day" }, dayName(day)));
    }
  }
}
