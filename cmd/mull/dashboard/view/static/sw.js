// The service worker shows notifications, and lets the chat open with no network.
// It keeps the empty page and its static files, and never a message.

const scripts = [
  "api", "badge", "blocks", "bubbles", "chat", "composer", "database", "dom", "feed", "kept", "menu", "outbox",
  "panel", "push", "recorder", "scroller", "time",
];
const files = ["app.css", "chat.css", "mark.svg", ...scripts.map((name) => `${name}.js`)];
const shell = ["/chat", ...files.map((name) => `/static/${name}`)];

self.addEventListener("install", (event) => {
  event.waitUntil(caches.open("shell").then((cache) => cache.addAll(shell)).then(() => self.skipWaiting()));
});

self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));

// markAsCached lets the chat know that what its page says may be out of date.
async function markAsCached(page) {
  return new Response((await page.text()).replace("<body", "<body data-cached"), { headers: page.headers });
}

async function newest(request, path) {
  const cache = await caches.open("shell");
  const response = await fetch(request).catch(() => Response.error());
  if (response.ok && !response.redirected) {
    await cache.put(path, response.clone()).catch(() => {}); // with no room, the app still works online
  } else if (response.type === "error" || response.status >= 500) {
    const copy = await cache.match(path);
    return copy && path === "/chat" ? markAsCached(copy) : copy || response;
  }
  return response;
}

self.addEventListener("fetch", (event) => {
  const path = new URL(event.request.url).pathname;
  if (event.request.method === "GET" && shell.includes(path)) {
    event.respondWith(newest(event.request, path));
  }
});

function read(push) {
  try {
    return push.data.json();
  } catch (unreadable) {
    return { title: "New message" };
  }
}

async function notify({ id, title, body, time, decision }) {
  const options = { body, tag: id, timestamp: time, data: { decision }, icon: "/static/icon-192.png" };
  await self.registration.showNotification(title, options);
  if (decision && "setAppBadge" in navigator) {
    // The app puts in the true count when it is next opened.
    const asking = (await self.registration.getNotifications()).filter((shown) => shown.data && shown.data.decision);
    await navigator.setAppBadge(Math.max(asking.length, 1));
  }
}

// Every push is shown, or Safari withdraws the permission. The server sends none for what was seen.
self.addEventListener("push", (event) => event.waitUntil(notify(read(event))));

// A push service may replace a subscription while the app is closed.
async function subscribeAgain({ oldSubscription, newSubscription }) {
  const subscription = newSubscription || await self.registration.pushManager.subscribe(oldSubscription.options);
  await fetch("/api/push", { method: "PUT", body: JSON.stringify(subscription) });
}

self.addEventListener("pushsubscriptionchange", (event) => event.waitUntil(subscribeAgain(event)));

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(self.clients.matchAll({ type: "window" }).then((windows) => {
    const chat = windows.find((open) => new URL(open.url).pathname === "/chat");
    return chat ? chat.focus() : self.clients.openWindow("/chat");
  }));
});
