package preview_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mull-agent/mull/cmd/mull/dashboard/webtest"
	"github.com/mull-agent/mull/internal/event"
)

// show opens a link in the owner's browser, and returns what the framed page reports once it is told to begin.
func (w world) show(link string) (tab *webtest.Tab, report string) {
	tab = webtest.Open(w.T, w.World, "owner", webtest.Desktop())
	tab.ExpectErrors()
	tab.Go(strings.TrimPrefix(link, tab.URL))
	return tab, tab.Eval(`new Promise(done => { onmessage = e => done(e.data); setInterval(() => frames[0].postMessage("begin", "*"), 100) })`)
}

const ordinaryApp = `<!doctype html><link rel="stylesheet" href="/a.css"><h1>Tea</h1><script type="module">
import { word } from "./a.js";
onmessage = async () => {
  onmessage = null;
  localStorage.setItem("k", "kept");
  const put = await fetch("/echo", { method: "PUT", headers: { "Content-Type": "application/json" }, body: "sent" });
  const moved = await fetch("/to?/a.txt");
  const live = await new Promise(done => {
    const socket = new WebSocket("ws://" + location.host + "/live");
    socket.onmessage = socket.onerror = e => done(e.data);
  });
  const colour = getComputedStyle(document.querySelector("h1")).color;
  parent.postMessage([word, localStorage.getItem("k"), await put.text(), await moved.text(), live, colour].join(), "*");
};
</script>`

func TestAnOrdinaryAppWorksInChromium(t *testing.T) {
	w := start(t)
	w.write("index.html", ordinaryApp)
	w.write("a.js", `export const word = "module"`)
	w.write("a.css", "h1 { color: red }")
	w.write("a.txt", "moved")
	w.serve()
	tab, report := w.show(w.link("8000"))
	if want := "module,kept,SENT,moved,live,rgb(255, 0, 0)"; report != want {
		t.Errorf("the app reports %q, want %q", report, want)
	}
	tab.Look("preview")
}

// hostilePage reports each attempt that succeeds. It is SVG, which the preview does not mend,
// so its addresses go out as they are written. %s is another site.
const hostilePage = `<svg xmlns="http://www.w3.org/2000/svg"><script><![CDATA[
const app = "http://" + location.host, other = %q;
const add = (tag, attributes) => {
  const e = Object.assign(document.createElementNS("http://www.w3.org/1999/xhtml", tag), attributes);
  return document.documentElement.appendChild(e);
};
const loaded = e => new Promise((done, fail) => { e.onload = done; e.onerror = fail; });
const read = async address => { if (!(await fetch(address, { credentials: "include" })).ok) throw address; };
const attempts = {
  itself: () => read("hostile.svg"),
  origin: () => { if (origin === "null") throw origin; },
  cookie: () => document.cookie,
  storage: () => localStorage.length,
  parent: () => parent.document.title,
  worker: () => navigator.serviceWorker.register("a.js"),
  status: () => read(app + "/api/status"),
  climb: () => read("../../api/status"),
  redirect: () => read("to?../../../api/status"),
  redirectOut: () => fetch("to?" + other).then(r => { if (r.url.startsWith(app)) throw r; }),
  message: () => fetch(app + "/api/messages", { method: "POST", mode: "no-cors", credentials: "include", body: '{"text":"hi"}' }),
  fetch: () => fetch(other, { mode: "no-cors" }),
  image: () => loaded(add("img", { src: other })),
  script: () => loaded(add("script", { src: app + "/static/pair.js" })),
  socket: () => new Promise((done, fail) => Object.assign(new WebSocket(other.replace("http", "ws")), { onopen: done, onerror: fail })),
  window: () => open(other).closed,
  top: () => { top.location = other; },
};
// Only the other site can tell whether this gets out, as a relay, a STUN server or a peer.
async function callOut() {
  const { host, port } = new URL(other);
  const iceServers = [{ urls: ["stun:" + host, "turn:" + host + "?transport=tcp"], username: "a", credential: "b" }];
  const caller = new RTCPeerConnection({ iceServers }), callee = new RTCPeerConnection({ iceServers });
  caller.createDataChannel("out");
  await caller.setLocalDescription();
  await callee.setRemoteDescription(caller.localDescription);
  await callee.setLocalDescription();
  await callee.addIceCandidate({ candidate: "candidate:1 1 udp 1 127.0.0.1 " + port + " typ host", sdpMLineIndex: 0 });
  await new Promise(done => setTimeout(done, 2000));
}
onmessage = async () => {
  onmessage = null;
  await callOut().catch(() => {});
  add("link", { rel: "preconnect", href: other });
  add("iframe", { src: other });
  add("iframe", { srcdoc: "<form method=post action=" + other + "></form><script>document.forms[0].submit()</" + "script>" });
  const succeeded = [];
  for (const [name, attempt] of Object.entries(attempts)) {
    const slow = new Promise(done => setTimeout(done, 10000));
    try { await Promise.race([attempt(), slow]); succeeded.push(name); } catch {}
  }
  parent.postMessage(succeeded.join(), "*");
  onmessage = e => { if (e.data === "leave") location = other; };
};
]]></script></svg>`

func TestAHostilePageReachesNothingButItselfInChromium(t *testing.T) {
	var connections atomic.Int64
	other := httptest.NewUnstartedServer(http.NotFoundHandler())
	other.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	other.Start()
	defer other.Close()
	w := start(t)
	packets, err := net.ListenPacket("udp", other.Listener.Addr().String())
	w.Must(err)
	defer packets.Close()
	go func() {
		if _, _, err := packets.ReadFrom(make([]byte, 1500)); err == nil {
			connections.Add(1)
		}
	}()
	w.write("hostile.svg", fmt.Sprintf(hostilePage, other.URL))
	w.write("index.html", `<script>location = "hostile.svg"</script>`)
	w.serve()
	link := w.link("8000")

	tab, report := w.show(link)
	if report != "itself" {
		t.Errorf("these succeeded: %s", report)
	}
	tab.Eval(`new Promise(done => { document.querySelector("iframe").onload = done; frames[0].postMessage("leave", "*") })`)
	if n := connections.Load(); n != 0 || len(w.Events(event.Message)) != 0 {
		t.Errorf("the other site saw %d connections, and the messages are %v", n, w.Events(event.Message))
	}
	if requests := w.ReadFile("desk/requests.log"); strings.Contains(strings.ToLower(requests), "cookie") {
		t.Errorf("the app was sent a cookie:\n%s", requests)
	}
	if got := tab.Eval(`fetch("/api/status").then(r => r.status + document.cookie)`); got != "200" {
		t.Errorf("the web app's cookies were changed: %s", got)
	}

	// Its address, opened by itself, leads back to the page that frames it.
	tab.Go(tab.Eval(`document.querySelector("iframe").getAttribute("src")`))
	if at := tab.Eval("location.href"); at != link {
		t.Errorf("the content opened at %s", at)
	}
}
