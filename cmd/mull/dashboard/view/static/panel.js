// The panel over the chat, which lists either the results of a search or the decisions that wait.
import { get } from "./api.js";
import { isShown } from "./bubbles.js";
import { button, byId } from "./dom.js";

const [dialog, found, summary, further, query] = ["panel", "found", "summary", "further", "query"].map(byId);

// highlight marks the words that were searched for, in a browser that can do so without changing the page.
function highlight(words) {
  if (!window.Highlight) {
    return;
  }
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(escaped.join("|"), "gi");
  const marks = new window.Highlight();
  for (const text of found.querySelectorAll(".prose, .typed")) {
    const walker = document.createTreeWalker(text, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      for (const match of walker.currentNode.data.matchAll(pattern)) {
        const range = new Range();
        range.setStart(walker.currentNode, match.index);
        range.setEnd(walker.currentNode, match.index + match[0].length);
        marks.add(range);
      }
    }
  }
  CSS.highlights.set("found", marks);
}

export class Panel {
  // on has bubble(event), shown() and reveal(event), which resolves to whether the chat now shows it.
  constructor(on) {
    this.on = on;
    // Only the answer to the latest request is shown.
    this.latest = 0;
    byId("find").onclick = () => {
      this.open("search", "Search");
      query.select();
      this.search();
    };
    byId("waiting").onclick = () => {
      this.open("decisions", "Waiting for you");
      this.listDecisions();
    };
    byId("close").onclick = () => dialog.close();
    dialog.onclick = (click) => click.target === dialog && dialog.close();
    dialog.onclose = () => dialog.open || this.clear();
    byId("search").onsubmit = (submit) => submit.preventDefault();
    query.oninput = () => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.search(), 200);
    };
  }

  open(mode, title) {
    dialog.className = mode;
    byId("panel-title").textContent = title;
    this.clear();
    dialog.showModal();
  }

  close() {
    dialog.close();
  }

  clear() {
    clearTimeout(this.timer);
    this.latest++;
    found.replaceChildren();
    summary.textContent = "";
    further.hidden = true;
  }

  async load(path, show) {
    const request = ++this.latest;
    try {
      const answer = await get(path);
      if (request === this.latest) {
        show(answer);
        this.on.shown();
      }
    } catch (error) {
      summary.textContent = request === this.latest ? error.message : summary.textContent;
    }
  }

  // search shows the newest results, or adds those before a cursor.
  search(before = "") {
    const words = query.value.trim();
    if (!words) {
      this.clear();
      return;
    }
    this.load(`/api/events?chat&limit=30&before=${before}&search=${encodeURIComponent(words)}`, (page) => {
      const results = page.events.filter(isShown).reverse().map((event) => this.result(event));
      found.replaceChildren(...(before ? found.children : []), ...results);
      summary.textContent = found.children.length > 0 ? "" : "No message has all of those words.";
      further.hidden = !page.more;
      further.onclick = () => this.search(page.before);
      highlight(words.split(/\s+/));
    });
  }

  result(event) {
    const node = this.on.bubble(event);
    const reveal = button("Show in chat", async () => {
      try {
        reveal.textContent = await this.on.reveal(event) ? "Show in chat" : "It is too far back to show";
      } catch (error) {
        reveal.textContent = error.message;
      }
    });
    node.querySelector(".stamp").prepend(reveal);
    return node;
  }

  // listDecisions is called again whenever they change.
  listDecisions() {
    if (!dialog.open || dialog.className !== "decisions") {
      return;
    }
    this.load("/api/decisions", ({ decisions }) => {
      found.replaceChildren(...decisions.map(this.on.bubble));
      if (decisions.length === 0) {
        dialog.close();
      }
    });
  }
}
