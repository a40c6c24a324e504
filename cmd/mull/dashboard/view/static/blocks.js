// Code and tables in a message. Each scrolls sideways, and has a button that copies it.
import { button, make } from "./dom.js";

// A table is copied with tabs between its cells, which a spreadsheet takes as columns.
function textOf(block) {
  if (block.tagName === "PRE") {
    return block.textContent.replace(/\n$/, "");
  }
  return [...block.rows].map((row) => [...row.cells].map((cell) => cell.textContent).join("\t")).join("\n");
}

// copy works over plain HTTP too, where a page has no navigator.clipboard.
async function copy(text) {
  if (navigator.clipboard) {
    return navigator.clipboard.writeText(text);
  }
  document.addEventListener("copy", (copying) => {
    copying.clipboardData.setData("text/plain", text);
    copying.preventDefault();
  }, { once: true });
  if (!document.execCommand("copy")) {
    throw new Error("the browser refused");
  }
}

function copyButton(block) {
  const node = button("Copy", async () => {
    node.textContent = await copy(textOf(block)).then(() => "Copied", () => "Select it to copy");
    setTimeout(() => { node.textContent = "Copy"; }, 2000);
  });
  node.setAttribute("aria-live", "polite");
  return node;
}

function caption(block) {
  if (block.tagName === "TABLE") {
    return "Table";
  }
  const code = block.querySelector("code[class^=language-]");
  return code ? code.className.slice("language-".length) : "Code";
}

// frameBlocks reports whether there were any.
export function frameBlocks(prose) {
  const blocks = prose.querySelectorAll("pre, table");
  for (const block of blocks) {
    const sideways = make("div", { className: "sideways", tabIndex: 0 }); // so that a keyboard can scroll it
    const top = make("div", { className: "caption" }, make("span", {}, caption(block)), copyButton(block));
    block.replaceWith(make("div", { className: "block" }, top, sideways));
    sideways.append(block);
  }
  return blocks.length > 0;
}
