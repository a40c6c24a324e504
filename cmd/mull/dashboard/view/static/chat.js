// The chat page. It joins the feed, the outbox and the composer.
import { bubble, isMine, markDays, unsentBubble } from "./bubbles.js";
import { compose } from "./composer.js";
import { byId, hint, make } from "./dom.js";
import { Feed } from "./feed.js";
import { Outbox } from "./outbox.js";
import { clearNotifications, install } from "./push.js";

const { name, account } = byId("chat").dataset;
const [scroller, list, older, toggle] = ["scroller", "messages", "older", "private"].map(byId);
const outbox = new Outbox(account, showUnsent);
const feed = new Feed({ page: showPage, event: showEvent, status: showStatus, lost: showLost, unpaired: () => location.replace("/pair") });

let status = null; // null while there is no connection
let inPrivate = toggle.getAttribute("aria-checked") === "true";
let pinned = true; // whether the view follows the newest message
let seenTimer;

function press(text, label) {
  pinned = true;
  outbox.add({ text, label }).catch((error) => hint(`This browser could not keep that (${error.message}). Free some space, and try again.`));
}

function bubblesOf(events) {
  events.forEach((event) => outbox.remove(event.key));
  const shown = events.filter((event) => event.type !== "pass" && !(event.key || "").startsWith("press-"));
  return shown.map((event) => bubble(event, name, press));
}

function showPage(events, more) {
  const fromBottom = scroller.scrollHeight - scroller.scrollTop;
  list.prepend(...bubblesOf(events));
  older.hidden = !more;
  markDays(list);
  refresh();
  scroller.scrollTop = scroller.scrollHeight - fromBottom;
}

function showEvent(event) {
  list.append(...bubblesOf([event]));
  markDays(list);
  refresh();
  if (!isMine(event) && event.type !== "pass") {
    byId("announcer").replaceChildren(make("p", {}, `${name}: ${event.text || "sent a file"}`));
    byId("newest").hidden = pinned;
    // Having been seen, it needs no notification. If this fails, one is sent.
    clearTimeout(seenTimer);
    seenTimer = setTimeout(() => fetch("/api/seen", { method: "POST" }).catch(() => {}), 50);
  }
}

function showUnsent(messages) {
  byId("unsent").replaceChildren(...messages.map((message) => unsentBubble(message, outbox)));
  refresh();
}

function showStatus(latest) {
  if (!status) {
    outbox.flush();
    clearNotifications();
  }
  status = latest;
  inPrivate = status.private;
  byId("doing").textContent = status.doing;
  refresh();
}

function showLost() {
  status = null;
  byId("doing").textContent = navigator.onLine ? "Reconnecting…" : "Offline";
  showUnsent(outbox.messages);
}

// writingInPrivate counts a switch that is still on its way, so that nothing written after it is shared.
function writingInPrivate() {
  const switches = outbox.messages.filter((message) => !message.problem && /^\/private( on| off)?$/i.test(message.text));
  return switches.length ? !/off$/i.test(switches.pop().text) : inPrivate;
}

function refresh() {
  toggle.setAttribute("aria-checked", writingInPrivate());
  byId("chat").classList.toggle("in-private", writingInPrivate());
  byId("text").placeholder = writingInPrivate() ? "Private message" : "Message";
  byId("doing").className = !status ? "" : status.busy ? "busy" : "live";
  byId("typing").hidden = !(status && status.busy && status.waiting > 0);
  byId("empty").hidden = !feed.after || list.children.length + outbox.messages.length > 0;
  if (status) {
    list.querySelectorAll("[data-decision] button").forEach((choice) => {
      choice.disabled = !status.decisions.includes(choice.parentNode.dataset.decision);
    });
  }
}

function follow() {
  if (pinned) {
    scroller.scrollTop = scroller.scrollHeight;
    byId("newest").hidden = true;
  }
}

function showOlder() {
  feed.older().catch(() => hint("Earlier messages could not be loaded. Try again once you are connected."));
}

let lastTop = 0;
scroller.onscroll = () => {
  // Only scrolling up lets go: a photo that loads also moves the end away.
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  pinned = atEnd || (pinned && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
  byId("newest").hidden = byId("newest").hidden || pinned;
  if (!pinned && !older.hidden && scroller.scrollTop < 200 && navigator.onLine) {
    showOlder();
  }
};
const resizes = new ResizeObserver(follow);
[scroller, list.parentNode].forEach((node) => resizes.observe(node));
older.onclick = showOlder;
byId("newest").onclick = () => {
  pinned = true;
  follow();
};
toggle.onclick = () => (writingInPrivate() ? press("/private off", "Leave private") : press("/private", "Go private"));

compose((text, files) => {
  pinned = true;
  return outbox.add({ text, files, inPrivate: writingInPrivate() });
});
["online", "offline", "visibilitychange"].forEach((change) => addEventListener(change, () => {
  feed.connect();
  outbox.flush();
}));
outbox.load()
  .catch(() => hint("This browser lets the app store nothing, so it cannot send. Allow this site's storage, and reload."))
  .then(() => feed.connect());
install();
