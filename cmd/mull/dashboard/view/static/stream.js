// Keeps the newest page of the stream live. The API says when something has
// happened; the server then draws the new rows, as it drew the first.

// Older rows are dropped past this many, so that a page left open stays small.
const maxRows = 500;

function follow(list, status) {
  const rows = new URL(list.dataset.fresh, location.href);
  let shown = Number(rows.searchParams.get("after"));
  let newest = shown;
  let fetching = false;

  function report(words, live) {
    if (status.textContent !== words) status.textContent = words;
    status.classList.toggle("on", live);
  }

  async function addRows() {
    rows.searchParams.set("after", shown);
    const response = await fetch(rows);
    const reached = Number(response.headers.get("X-Mull-Seq"));
    if (!response.ok || !reached) throw new Error(response.statusText);
    list.insertAdjacentHTML("beforeend", await response.text());
    shown = reached;
    if (list.children.length > 0) document.getElementById("none")?.remove();
    trim();
  }

  function trim() {
    const earlier = document.querySelector("a[rel=prev]");
    if (list.children.length <= maxRows) return;
    if (!earlier) return location.reload();
    while (list.children.length > maxRows) list.firstElementChild.remove();
    const address = new URL(earlier.href);
    address.searchParams.set("before", list.firstElementChild.id.slice(1));
    earlier.href = address;
  }

  async function catchUp() {
    if (fetching) return;
    fetching = true;
    try {
      while (shown < newest) await addRows();
      report("Live", true);
    } catch {
      report("New events could not be read. Reload the page.", false);
    }
    fetching = false;
  }

  const events = new EventSource(`/api/events?after=${shown}`);
  events.onopen = catchUp;
  events.onmessage = (message) => {
    newest = Math.max(newest, Number(message.lastEventId));
    catchUp();
  };
  events.onerror = () => {
    const closed = events.readyState === EventSource.CLOSED;
    report(closed ? "Disconnected. Reload the page." : "Reconnecting…", false);
  };
}

const list = document.querySelector("[data-fresh]");
if (list) follow(list, document.getElementById("live"));
