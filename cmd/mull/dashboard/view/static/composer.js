// The box in which a message is written, and its files.
import { button, byId, hint } from "./dom.js";

const MiB = 1 << 20;

// send is called with the text and the files. The box keeps them if it fails.
export function compose(send) {
  const [form, box, picker] = ["composer", "text", "files"].map(byId);
  let files = [];

  function show() {
    byId("attached").replaceChildren(...files.map((file) => {
      const chip = button(`${file.name} ×`, () => {
        files = files.filter((other) => other !== file);
        show();
        box.focus();
      });
      chip.setAttribute("aria-label", `Remove ${file.name}`);
      return chip;
    }));
    box.style.height = "auto";
    box.style.height = `${box.scrollHeight + 2}px`;
  }

  function attach(chosen) {
    hint("");
    for (const file of chosen) {
      if (file.size > 20 * MiB) {
        hint(`${file.name} is over 20 MiB. Compress it, or send a part.`);
      } else if (files.length === 10 || files.reduce((sum, f) => sum + f.size, file.size) > 50 * MiB) {
        hint("A message holds up to 10 files and 50 MiB. Send the rest in another.");
      } else {
        files.push(file);
      }
    }
    show();
  }

  form.onsubmit = async (submit) => {
    submit.preventDefault();
    const [text, attached] = [box.value.trim(), files];
    if (!text && attached.length === 0) {
      return;
    }
    [box.value, files] = ["", []];
    hint("");
    show();
    try {
      await send(text, attached);
    } catch (error) {
      [box.value, files] = [text + box.value, attached.concat(files)];
      hint(`This browser could not keep the message (${error.message}). Free some space, and send it again.`);
      show();
    }
  };
  box.onkeydown = (key) => {
    // On a touch screen Enter starts a line, as it does in other messaging apps.
    if (key.key === "Enter" && !key.shiftKey && !key.isComposing && !matchMedia("(pointer: coarse)").matches) {
      key.preventDefault();
      form.requestSubmit();
    }
  };
  box.oninput = show;
  box.onpaste = (paste) => attach(paste.clipboardData.files);
  byId("send").onmousedown = (down) => down.preventDefault(); // keeps a phone's keyboard up
  byId("attach").onclick = () => picker.click();
  picker.onchange = () => {
    attach(picker.files);
    picker.value = "";
  };
  document.ondragover = (drag) => drag.preventDefault();
  document.ondrop = (drop) => {
    drop.preventDefault();
    attach(drop.dataTransfer.files);
  };
}
