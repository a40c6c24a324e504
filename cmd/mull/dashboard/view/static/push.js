// The service worker, and the bell that turns notifications on and off.
import { byId, hint } from "./dom.js";

async function call(method, body) {
  const response = await fetch("/api/push", { method, body });
  if (!response.ok) {
    throw new Error(`the server answered ${response.status}`);
  }
  return response;
}

async function subscribe(manager) {
  const { key } = await (await call("GET")).json();
  const options = { userVisibleOnly: true, applicationServerKey: key };
  const subscription = await manager.subscribe(options).catch(async (error) => {
    const old = await manager.getSubscription(); // made with a key that the server no longer has
    if (!old) {
      throw error;
    }
    await old.unsubscribe();
    return manager.subscribe(options);
  });
  await call("PUT", JSON.stringify(subscription));
}

function obstacle() {
  if (!isSecureContext) {
    return "Notifications need HTTPS. The command mull connect phone explains how to get it.";
  }
  if (!("PushManager" in window && "serviceWorker" in navigator)) {
    return "On an iPhone, choose Share and then Add to Home Screen, and turn notifications on from there.";
  }
  return "";
}

async function turn(on) {
  // Safari asks only during a tap, so this comes before anything else is awaited.
  if (on && await Notification.requestPermission() !== "granted") {
    hint("Notifications are blocked. Allow them in this site's settings, and try again.");
    return;
  }
  const manager = (await navigator.serviceWorker.ready).pushManager;
  await (on ? subscribe(manager) : call("DELETE"));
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
  const failed = (error) => hint(`Notifications could not be set up (${error.message}). Tap the bell to try again.`);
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
