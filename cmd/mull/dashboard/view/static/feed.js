// The conversation as the server has it: older pages on request, and new events as they happen.
import { get } from "./api.js";

// The server sends something every 15 seconds, so a longer silence is a dead connection.
const silence = 40000;

export class Feed {
  // on has page(events, more, isNewest), event(event), preview(previews), status(status), erased() and lost().
  constructor(on) {
    this.on = on;
    this.failures = 0;
  }

  // older shows the page before the oldest that is shown, which at first is the newest page.
  older(limit = 30) {
    if (this.loading) {
      return this.loading;
    }
    const loading = get(`/api/events?chat&limit=${limit}&before=${this.before || ""}`)
      .then((page) => this.loading === loading && this.take(page)) // not one from before starting again
      .finally(() => { this.loading = this.loading === loading ? null : this.loading; });
    this.loading = loading;
    return loading;
  }

  take(page) {
    const isNewest = !this.after;
    this.before = page.before;
    if (isNewest) {
      this.after = page.after;
      this.erased = page.erased;
    }
    this.on.page(page.events, page.more, isNewest);
  }

  async connect() {
    this.close();
    if (document.hidden || !navigator.onLine) {
      this.on.lost();
      return;
    }
    try {
      if (!this.after) {
        await this.older();
      } else if (this.failures > 0) {
        await get(`/api/events?chat&limit=1&after=${this.after}`); // an EventSource does not tell why it failed
      }
      this.listen();
    } catch (unreachable) {
      this.retry();
    }
  }

  listen() {
    this.close();
    this.on.preview([]); // a new connection sends any that there still is
    this.source = new EventSource(`/api/events?chat&follow&after=${this.after}`);
    const alive = () => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.retry(), silence);
    };
    const handle = (type, use) => this.source.addEventListener(type, (message) => {
      alive();
      this.failures = 0;
      this.after = message.lastEventId || this.after;
      use(JSON.parse(message.data));
    });
    alive();
    handle("message", this.on.event);
    handle("preview", this.on.preview);
    handle("status", (status) => (status.erased === this.erased ? this.on.status(status) : this.startAgain()));
    handle("ping", () => {});
    this.source.onerror = () => this.retry();
  }

  // startAgain reads the conversation afresh, because something has been forgotten since it was read.
  startAgain() {
    this.before = this.after = this.loading = null;
    this.on.erased();
    this.connect();
  }

  retry() {
    this.close();
    this.on.lost();
    this.timer = setTimeout(() => this.connect(), Math.min(500 * 2 ** this.failures++, 15000));
  }

  close() {
    clearTimeout(this.timer);
    if (this.source) {
      this.source.close();
    }
  }
}
