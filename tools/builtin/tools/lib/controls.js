// Runs in a page for `browse`. It numbers what can be clicked or typed into, and finds each again by its number.
window.mullControls = window.mullControls ?? (() => {
  const selector = "a[href], button, input, select, textarea, summary, [onclick], [contenteditable], [role=button], " +
    "[role=link], [role=tab], [role=menuitem], [role=option], [role=checkbox], [role=radio], [role=switch]";
  // An element keeps its number for as long as the page lasts.
  const numbered = [];

  const showsPointer = e => e && getComputedStyle(e).cursor === "pointer";
  const isControl = e => e.matches(selector) || (showsPointer(e) && !showsPointer(e.parentElement));

  function* controls(root) {
    for (const e of root.querySelectorAll("*")) {
      if (isControl(e) && e.checkVisibility({visibilityProperty: true})) yield e;
      const inner = e.shadowRoot ?? e.contentDocument;
      if (inner) yield* controls(inner);
    }
  }

  function describe(e) {
    if (!numbered.includes(e)) numbered.push(e);
    const name = e.ariaLabel || e.labels?.[0]?.innerText || e.placeholder || (!e.options && e.innerText) || e.title || e.name ||
      e.querySelector("img")?.alt || "";
    const kind = e.href ? "link" : e.localName === "input" ? `input ${e.type}` : e.role ?? e.localName;
    const words = [`[${numbered.indexOf(e) + 1}]`, kind, JSON.stringify(name.replace(/\s+/g, " ").trim().slice(0, 80))];
    if (e.href) words.push(String(e.href).slice(0, 200));
    if (e.value && e.type !== "password") words.push("= " + JSON.stringify(String(e.value).slice(0, 80)));
    if (e.options) words.push("of: " + [...e.options].map(o => o.text).join(", ").slice(0, 300));
    if (e.checked) words.push("(checked)");
    if (e.disabled) words.push("(disabled)");
    return words.join(" ");
  }

  function find(number) {
    const e = numbered[number - 1];
    if (!e?.isConnected) throw new Error(`the page has no [${number}] now; \`browse list\` shows what it has`);
    e.scrollIntoView({block: "center", inline: "center", behavior: "instant"});
    return e;
  }

  // Returns where to click.
  function point(number) {
    const e = find(number);
    const box = e.getClientRects()[0];
    if (!box) throw new Error(`[${number}] is hidden now`);
    let x = box.x + box.width / 2, y = box.y + box.height / 2;
    const top = e.getRootNode().elementFromPoint(x, y);
    if (top && !e.contains(top) && !top.contains(e) && top.closest("label")?.control !== e) {
      throw new Error(`[${number}] is covered by a ${top.localName}; close that first, or take a screenshot`);
    }
    for (let view = e.ownerDocument.defaultView; view.frameElement; view = view.parent) {
      const frame = view.frameElement.getBoundingClientRect();
      x += frame.x + view.frameElement.clientLeft;
      y += frame.y + view.frameElement.clientTop;
    }
    return [x, y];
  }

  // Makes a field ready for text that replaces its own, and returns true. A list or a date is set here instead.
  function prepare(number, text) {
    const e = find(number);
    e.focus();
    if (e.options) {
      const option = [...e.options].find(o => o.text.trim() === text || o.value === text);
      if (!option) throw new Error(`[${number}] has no option ${JSON.stringify(text)}`);
      option.selected = true;
    } else if (["date", "time", "month", "datetime-local", "range", "color"].includes(e.type)) {
      e.value = text;
      if (e.value !== text) throw new Error(`[${number}] does not take that; write a date as 2030-01-31`);
    } else if (e.isContentEditable || (e.select && e.matches(":read-write"))) {
      e.ownerDocument.execCommand("selectAll");
      return true;
    } else {
      throw new Error(`[${number}] does not take text`);
    }
    for (const type of ["input", "change"]) e.dispatchEvent(new Event(type, {bubbles: true}));
    return false;
  }

  function namesItsFile(number) {
    const e = find(number);
    return Boolean(e.download) && (e.origin === location.origin || e.protocol === "data:");
  }

  return {list: () => [...controls(document)].map(describe), point, prepare, namesItsFile};
})();
