// The conversation as the server has it: older pages on request, and new events as they happen.

// The server sends something every 15 seconds, so a longer silence is a dead connection.
const silence = 40000;

export class Feed {
  // on has page(events, more), event(event), status(status), lost() and unpaired().
  constructor(on) {
    this.on = on;
    this.failures = 0;
  }

  async get(query) {
    const response = await fetch(`/api/events?chat&${query}`, { signal: AbortSignal.timeout(20000) });
    if (response.status === 401) {
      this.on.unpaired();
    }
    if (!response.ok) {
      throw new Error(`the server answered ${response.status}`);
    }
    return response.json();
  }

  // older shows the page before the oldest that is shown, which at first is the newest page.
  older() {
    this.loading = this.loading || this.get(`limit=30&before=${this.before || ""}`).then((page) => {
      this.before = page.before;
      this.after = this.after || page.after;
      this.on.page(page.events, page.more);
    }).finally(() => { this.loading = null; });
    return this.loading;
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
        await this.get(`limit=1&after=${this.after}`); // an EventSource does not tell why it failed
      }
      this.listen();
    } catch (unreachable) {
      this.retry();
    }
  }

  listen() {
    this.close();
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
    handle("status", this.on.status);
    handle("ping", () => {});
    this.source.onerror = () => this.retry();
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
