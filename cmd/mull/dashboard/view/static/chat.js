// The chat page. It joins the feed, the outbox, the composer and the panel.
import { call } from "./api.js";
import { showBadge } from "./badge.js";
import { bubble, idOf, isMine, isShown, previewBubble, unsentBubble } from "./bubbles.js";
import { Composer } from "./composer.js";
import { byId, hint, make } from "./dom.js";
import { Feed } from "./feed.js";
import { belongTo, keepHistory, keepMode, keptHistory, wasPrivate } from "./kept.js";
import { newKey, Outbox } from "./outbox.js";
import { Panel } from "./panel.js";
import { clearNotifications, install } from "./push.js";
import { Scroller } from "./scroller.js";
import { rewriteTimes } from "./time.js";

// A search result is shown in its place if it is within this many pages of a hundred messages.
const revealPages = 20;

const { name, account } = byId("chat").dataset;
const [list, older, toggle] = ["messages", "older", "private"].map(byId);

let status = null; // null while there is no connection
let inPrivate = toggle.getAttribute("aria-checked") === "true";
if ("cached" in document.body.dataset) {
  inPrivate = wasPrivate() ?? inPrivate; // the page shows the mode as it was when it was cached
}
let recent = []; // the latest events, which are kept for use offline
let seenTimer;

const scroller = new Scroller(() => !older.hidden && navigator.onLine && showOlder());
const outbox = new Outbox(account, showUnsent);
const panel = new Panel({ bubble: bubbleOf, shown: refresh, reveal });
const composer = new Composer({ send, isPrivate: modeIsPrivate, changed: showMode });
const feed = new Feed({
  page: showPage, event: showEvent, preview: showPreviews, status: showStatus, lost: showLost, erased: dropHistory,
});

function send(text, files, isPrivate) {
  scroller.toEnd();
  return outbox.add({ text, files, inPrivate: isPrivate });
}

function press(text, label) {
  scroller.toEnd();
  outbox.add({ text, label }).catch(() => hint("This browser has no room for that. Free some space, and try again."));
}

// stop does not wait in the outbox, since one that arrived late would end some later work.
async function stop() {
  const headers = { "Idempotency-Key": `press-${newKey()}` };
  byId("stop").disabled = true;
  await call("/api/messages", { method: "POST", headers, body: JSON.stringify({ text: "/stop" }) })
    .catch((error) => hint(`Nothing was stopped. ${error.message}`));
  byId("stop").disabled = false;
}

function bubbleOf(event) {
  return bubble(event, name, press);
}

function bubblesOf(events) {
  events.forEach((event) => outbox.remove(event.key));
  return events.filter(isShown).map(bubbleOf);
}

function remember(events) {
  recent = keepHistory(events.filter(isShown), feed.erased);
}

// The newest page replaces whatever was shown, which may have come from this browser's own copy.
function showPage(events, more, isNewest) {
  if (isNewest) {
    list.replaceChildren();
    remember(events);
  }
  scroller.steady(() => {
    list.prepend(...bubblesOf(events));
    older.hidden = !more;
    byId("stale").hidden = true;
    refresh();
  });
  if (isNewest) {
    scroller.toEnd();
  }
}

function showEvent(event) {
  list.append(...bubblesOf([event]));
  remember([...recent, event]);
  refresh();
  if (!isMine(event) && isShown(event)) {
    byId("announcer").replaceChildren(make("p", {}, `${name}: ${event.text || "sent a file"}`));
    scroller.arrived();
    // Having been seen, it needs no notification. If this fails, one is sent.
    clearTimeout(seenTimer);
    seenTimer = setTimeout(() => call("/api/seen", { method: "POST" }).catch(() => {}), 50);
  }
}

// dropHistory removes every copy of the conversation, since something in it may have been forgotten.
function dropHistory() {
  remember([]);
  ["messages", "previews", "announcer"].forEach((id) => byId(id).replaceChildren());
  panel.close();
}

function showPreviews(previews) {
  byId("previews").replaceChildren(...previews.map(previewBubble));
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
  const decisionsChanged = String(status?.decisions) !== String(latest.decisions);
  status = latest;
  inPrivate = status.private;
  keepMode(inPrivate);
  byId("doing").textContent = status.headline;
  if (modeIsPrivate() && !composer.isPrivate && !composer.isEmpty()) {
    composer.setPrivate(true);
  }
  if (decisionsChanged) {
    showDecisions(status.decisions.length);
  }
  refresh();
}

function showDecisions(count) {
  const subject = count === 1 ? "A decision is" : `${count} decisions are`;
  byId("waiting").hidden = count === 0;
  byId("waiting").textContent = `${subject} waiting for you`;
  showBadge(count);
  panel.listDecisions();
}

function showLost() {
  status = null;
  byId("doing").textContent = navigator.onLine ? "Reconnecting…" : "Offline";
  showPreviews([]);
  if (!feed.after && list.children.length === 0 && !document.hidden) {
    list.append(...keptHistory().map(bubbleOf));
    byId("stale").hidden = list.children.length === 0;
  }
  showUnsent(outbox.messages);
}

// modeIsPrivate counts a switch that is still on its way, so that nothing written after it is shared.
function modeIsPrivate() {
  const isSwitch = (message) => !message.problem && /^\/private( on| off)?$/i.test(message.text);
  const last = outbox.messages.filter(isSwitch).pop();
  return last ? !/off$/i.test(last.text) : inPrivate;
}

const writingInPrivate = () => composer.isPrivate || modeIsPrivate();

function showMode() {
  toggle.setAttribute("aria-checked", writingInPrivate());
  byId("chat").classList.toggle("in-private", writingInPrivate());
  byId("text").placeholder = writingInPrivate() ? "Private message" : "Message";
}

function refresh() {
  showMode();
  byId("doing").className = !status ? "" : status.busy || status.progress ? "busy" : "live";
  const [progress, line] = [status?.progress || "", byId("progress").querySelector("p")];
  byId("progress").hidden = !progress;
  if (line.textContent !== progress) {
    line.textContent = progress; // only on a change, or a screen reader would repeat it
  }
  byId("empty").hidden = !feed.after || list.children.length + outbox.messages.length > 0;
  if (status) {
    document.querySelectorAll("[data-decision] button").forEach((choice) => {
      choice.disabled = !status.decisions.includes(choice.parentNode.dataset.decision);
    });
  }
}

function showOlder() {
  feed.older().catch((error) => hint(`Earlier messages could not be loaded. ${error.message}`));
}

// reveal scrolls to an event, and reports whether it could be reached.
async function reveal(event) {
  const find = () => list.querySelector(`[data-id=${idOf(event)}]`);
  for (let pages = 0; !find() && !older.hidden && pages < revealPages; pages++) {
    await feed.older(100);
  }
  if (find()) {
    panel.close();
    list.querySelector(".revealed")?.classList.remove("revealed");
    find().classList.add("revealed");
    scroller.to(find());
  }
  return Boolean(find());
}

async function start() {
  showMode();
  try {
    await belongTo(account);
    keepMode(inPrivate);
    await outbox.load();
    await composer.restore();
  } catch (refused) {
    hint("This browser lets the app store nothing, so it cannot send. Allow this site’s storage, and reload.");
  }
  ["online", "offline", "visibilitychange"].forEach((change) => addEventListener(change, () => {
    feed.connect();
    outbox.flush();
    rewriteTimes();
  }));
  feed.connect();
  install();
}

older.onclick = showOlder;
byId("stop").onclick = stop;
toggle.onclick = () => {
  const goPrivate = !writingInPrivate();
  composer.setPrivate(goPrivate);
  press(goPrivate ? "/private" : "/private off", goPrivate ? "Go private" : "Leave private");
};
setInterval(rewriteTimes, 60000);
start();
