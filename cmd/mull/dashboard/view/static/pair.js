import { dropEverything } from "./kept.js";

// A link carries its code after the #, which neither a proxy's log nor a link preview sees.
function pair() {
  const code = location.hash.slice(1);
  if (code) {
    history.replaceState(null, "", location.pathname);
    document.getElementById("code").value = code;
    document.querySelector("form").submit();
  }
}

// A device that has been revoked ends up here, and keeps nothing of the conversation.
async function leave() {
  navigator.clearAppBadge?.().catch(() => {}); // refused unless the app is installed
  await dropEverything();
}

if (!document.getElementById("pair").hasAttribute("data-paired")) {
  leave().catch((refused) => console.warn("This browser’s storage cannot be cleared.", refused));
}
addEventListener("hashchange", pair);
pair();
