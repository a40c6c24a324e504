// Runs first in each page of a preview, so that an ordinary app works there. It protects nothing.
(() => {
  const root = new URL(".", document.currentScript.src);

  // Moves an address that is written from the root of this host to below the preview's own root.
  function mend(address) {
    const url = new URL(address, document.baseURI);
    if (url.host === root.host && !url.pathname.startsWith(root.pathname)) {
      url.pathname = root.pathname + url.pathname.slice(1);
    }
    return url.href;
  }

  const { fetch } = window;
  window.fetch = (what, ...rest) => fetch(what instanceof Request ? what : mend(what), ...rest);

  const { open } = XMLHttpRequest.prototype;
  XMLHttpRequest.prototype.open = function (method, address, ...rest) {
    return open.call(this, method, mend(address), ...rest);
  };

  for (const name of ["Request", "EventSource", "WebSocket"]) {
    const construct = (Class, [what, ...rest]) => new Class(what instanceof Request ? what : mend(what), ...rest);
    window[name] = new Proxy(window[name], { construct });
  }

  // A page with no origin may store nothing, and even asking throws. These last until it is loaded again.
  for (const name of ["localStorage", "sessionStorage"]) {
    const items = new Map();
    const value = {
      get length() { return items.size; },
      key: (n) => [...items.keys()][n] ?? null,
      getItem: (key) => items.get(String(key)) ?? null,
      setItem: (key, item) => { items.set(String(key), String(item)); },
      removeItem: (key) => { items.delete(String(key)); },
      clear: () => items.clear(),
    };
    Object.defineProperty(window, name, { value });
  }
  Object.defineProperty(document, "cookie", { get: () => "", set: () => {} });
})();
