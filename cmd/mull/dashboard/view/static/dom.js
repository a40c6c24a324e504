export const byId = (id) => document.getElementById(id);

// Children that are strings stay text.
export function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const button = (label, onclick) => make("button", { type: "button", onclick }, label);

// hint says what went wrong and what to do, above the composer.
export function hint(words) {
  byId("hint").textContent = words;
}
