// The service worker, and the bell that turns notifications on and off.
import { call, get } from "./api.js";
import { byId, hint } from "./dom.js";

async function subscribe(manager) {
  const { key } = await get("/api/push");
  const options = { userVisibleOnly: true, applicationServerKey: key };
  const subscription = await manager.subscribe(options).catch(async (error) => {
    const old = await manager.getSubscription(); // made with a key that the server no longer has
    if (!old) {
      throw error;
    }
    await old.unsubscribe();
    return manager.subscribe(options);
  });
  await call("/api/push", { method: "PUT", body: JSON.stringify(subscription) });
}

// The browser's subscription ends too, or the service worker might renew it.
async function unsubscribe(manager) {
  await call("/api/push", { method: "DELETE" });
  await (await manager.getSubscription())?.unsubscribe();
}

function obstacle() {
  if (!isSecureContext) {
    return "Notifications work only at an https:// address. Ask the owner for one.";
  }
  if (!("PushManager" in window && "serviceWorker" in navigator)) {
    return "This browser cannot show notifications here. On an iPhone or iPad with iOS 16.4 or later, " +
      "choose Share and then Add to Home Screen, and turn them on from there.";
  }
  return "";
}

async function turn(on) {
  // Safari asks only during a tap, so this comes before anything else is awaited.
  if (on && Notification.permission !== "granted" && await Notification.requestPermission() !== "granted") {
    hint("Notifications are blocked. Allow them in this site’s settings, and try again.");
    return;
  }
  const manager = (await navigator.serviceWorker.ready).pushManager;
  await (on ? subscribe(manager) : unsubscribe(manager));
  localStorage.notify = on;
  byId("bell").setAttribute("aria-pressed", on);
}

export async function clearNotifications() {
  const worker = !obstacle() && await navigator.serviceWorker.getRegistration();
  if (worker) {
    (await worker.getNotifications()).forEach((shown) => shown.close());
  }
}

export function install() {
  const bell = byId("bell");
  const failed = (error) => {
    console.warn("Notifications could not be set up.", error);
    hint("Notifications could not be set up. Check your connection, and tap the bell to try again.");
  };
  bell.onclick = () => {
    hint(obstacle());
    if (!obstacle()) {
      turn(bell.getAttribute("aria-pressed") !== "true").catch(failed);
    }
  };
  if (navigator.onLine && "serviceWorker" in navigator) {
    navigator.serviceWorker.register("/sw.js").catch(failed);
    // A subscription can end without a word, so each visit renews it.
    if (!obstacle() && localStorage.notify === "true" && Notification.permission === "granted") {
      turn(true).catch(failed);
    }
  }
}
