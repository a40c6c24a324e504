// The menu of commands, which opens from its button or when a message starts with a slash.
import { get } from "./api.js";
import { byId, hint, make } from "./dom.js";

export class Menu {
  // choose is called with the name of a command.
  constructor(choose) {
    this.choose = choose;
    this.commands = null; // fetched each time that the menu opens, since a private conversation has its own
    this.prefix = null; // null while it is closed
    this.matches = [];
    this.current = 0;
    byId("commands").onclick = () => {
      this.filter(this.prefix === null ? "" : null, true);
      if (!matchMedia("(pointer: coarse)").matches) {
        byId("text").focus(); // for the arrow keys
      }
    };
    addEventListener("click", (click) => click.target.closest("#menu, #commands, #text") || this.filter(null));
  }

  typed(text) {
    const command = /^\/([a-z]*)$/i.exec(text);
    this.filter(command && command[1].toLowerCase());
  }

  // A command can still be typed out with no connection, so only the button complains.
  async filter(prefix, complain = false) {
    const opens = this.prefix === null && prefix !== null;
    this.prefix = prefix;
    this.current = 0;
    if (opens) {
      try {
        this.commands = (await get("/api/commands")).commands;
      } catch (error) {
        if (!this.commands) {
          this.prefix = null;
          hint(complain ? error.message : "");
        }
      }
    }
    this.show();
  }

  show() {
    const offered = this.prefix === null ? [] : this.commands || [];
    this.matches = offered.filter((command) => command.name.startsWith(this.prefix));
    byId("menu").replaceChildren(...this.matches.map((command, n) => this.option(command, n)));
    byId("menu").hidden = this.matches.length === 0;
    byId("commands").setAttribute("aria-expanded", this.matches.length > 0);
    byId("text").setAttribute("aria-activedescendant", this.matches.length > 0 ? `command-${this.current}` : "");
    byId("menu").children[this.current]?.scrollIntoView({ block: "nearest" });
  }

  option(command, n) {
    const help = make("span", {}, command.help.replaceAll("`", ""));
    const node = make("li", { id: `command-${n}` }, make("b", {}, `/${command.name}`), help);
    node.setAttribute("role", "option");
    node.setAttribute("aria-selected", n === this.current);
    node.onmousedown = (down) => down.preventDefault(); // keeps a phone's keyboard up
    node.onclick = () => this.pick(command);
    return node;
  }

  pick(command) {
    this.filter(null);
    this.choose(command.name);
  }

  // press reports whether a key was the menu's.
  press(key) {
    const count = this.matches.length;
    const typedInFull = this.current === 0 && this.matches.some((command) => command.name === this.prefix);
    if (count === 0 || (key === "Enter" && typedInFull)) {
      return false;
    }
    if (key === "ArrowDown" || key === "ArrowUp") {
      this.current = (this.current + (key === "ArrowDown" ? 1 : count - 1)) % count;
      this.show();
    } else if (key === "Enter" || key === "Tab") {
      this.pick(this.matches[this.current]);
    } else if (key === "Escape") {
      this.filter(null);
    } else {
      return false;
    }
    return true;
  }
}
