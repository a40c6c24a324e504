// The count of waiting decisions: in the navigation of every page, and on the installed app's icon.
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
  if (document.hidden || !navigator.onLine) {
    return;
  }
  const response = await fetch("/api/decisions");
  if (response.ok) {
    showBadge((await response.json()).decisions.length);
  }
}

// The chat is told of each change. Any other page asks now and then.
if (badge && !document.getElementById("chat")) {
  const tryRefresh = () => refresh().catch(() => {}); // with no connection, the last count stands
  showBadge(Number(badge.firstElementChild.textContent));
  setInterval(tryRefresh, 30000);
  addEventListener("visibilitychange", tryRefresh);
}
