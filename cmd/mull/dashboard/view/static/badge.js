// The count of waiting decisions: in the navigation of every page, and on the installed app's icon.
// Since every page loads this, it also brings what the browser keeps of the chat up to date.
import { dropForgotten, keepMode, keptHistory, wasPrivate } from "./kept.js";

const badge = document.getElementById("decision-count");

export function showBadge(count) {
  if (badge) {
    badge.hidden = count === 0;
    badge.firstElementChild.textContent = count;
  }
  if ("setAppBadge" in navigator) {
    // A browser refuses this until the app is installed, or may notify.
    navigator.setAppBadge(count).catch(() => {});
  }
}

async function refresh() {
  const response = await fetch("/api/status");
  if (response.ok) {
    const { chat } = await response.json();
    showBadge(chat.decisions.length);
    dropForgotten(chat.erased);
    keepMode(chat.private);
  }
}

const tryRefresh = () => navigator.onLine && refresh().catch(() => {}); // with no connection, the last news stands
const isChat = Boolean(document.getElementById("chat"));

// A chat in view is told of each change. Any other page asks when it loads, and now and then.
if (badge && !isChat) {
  const refreshInView = () => !document.hidden && tryRefresh();
  showBadge(Number(badge.firstElementChild.textContent));
  setInterval(refreshInView, 30000);
  addEventListener("visibilitychange", refreshInView);
}
if ((!isChat || document.hidden) && (keptHistory().length > 0 || wasPrivate() !== null)) {
  tryRefresh();
}
