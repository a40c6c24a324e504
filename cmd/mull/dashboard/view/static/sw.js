// The service worker shows notifications, and lets the chat open with no network.
// It keeps the empty page and its static files, and never a message.

const shell = ["/chat", ...["app.css", "chat.css", "mark.svg", "chat.js", "bubbles.js", "composer.js", "dom.js", "feed.js", "outbox.js", "push.js"]
  .map((name) => `/static/${name}`)];

self.addEventListener("install", (event) => {
  event.waitUntil(caches.open("shell").then((cache) => cache.addAll(shell)).then(() => self.skipWaiting()));
});

self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));

async function newest(request, path) {
  const cache = await caches.open("shell");
  const response = await fetch(request).catch(() => Response.error());
  if (response.ok && !response.redirected) {
    await cache.put(path, response.clone()).catch(() => {}); // with no room, the app still works online
  } else if (response.type === "error" || response.status >= 500) {
    return await cache.match(path) || response;
  }
  return response;
}

self.addEventListener("fetch", (event) => {
  const path = new URL(event.request.url).pathname;
  if (event.request.method === "GET" && shell.includes(path)) {
    event.respondWith(newest(event.request, path));
  }
});

// Every push is shown, or Safari withdraws the permission. The server sends none for what was seen.
self.addEventListener("push", (event) => {
  const { id, title, body, time } = event.data.json();
  event.waitUntil(self.registration.showNotification(title, { body, tag: id, timestamp: time, icon: "/static/icon-192.png" }));
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(self.clients.matchAll({ type: "window" }).then((windows) => {
    const chat = windows.find((open) => new URL(open.url).pathname === "/chat");
    return chat ? chat.focus() : self.clients.openWindow("/chat");
  }));
});
