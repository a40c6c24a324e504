// The conversation's scrolling: it follows the newest message until the reader scrolls up.
import { byId } from "./dom.js";

const [node, newest] = ["scroller", "newest"].map(byId);

export class Scroller {
  // nearTop is called as the reader comes close to the oldest message that is shown.
  constructor(nearTop) {
    this.pinned = true;
    let lastTop = 0;
    node.onscroll = () => {
      // Only scrolling up lets go: a photo that loads also moves the end away.
      const atEnd = node.scrollHeight - node.scrollTop - node.clientHeight < 40;
      this.pinned = atEnd || (this.pinned && node.scrollTop >= lastTop);
      lastTop = node.scrollTop;
      newest.hidden = newest.hidden || this.pinned;
      if (!this.pinned && node.scrollTop < 200) {
        nearTop();
      }
    };
    const resizes = new ResizeObserver(() => this.pinned && this.toEnd());
    resizes.observe(node);
    resizes.observe(node.firstElementChild);
    newest.onclick = () => this.toEnd();
  }

  toEnd() {
    this.pinned = true;
    node.scrollTop = node.scrollHeight;
    newest.hidden = true;
  }

  // arrived offers a way down to a new message that is out of view.
  arrived() {
    newest.hidden = this.pinned;
  }

  // steady keeps the view still while change adds something above it.
  steady(change) {
    const fromBottom = node.scrollHeight - node.scrollTop;
    change();
    node.scrollTop = node.scrollHeight - fromBottom;
  }

  to(message) {
    this.pinned = false;
    message.scrollIntoView({ block: "center" });
  }
}
