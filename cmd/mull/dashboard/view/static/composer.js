// The box in which a message is written, and its files.
import { button, byId, hint, make } from "./dom.js";
import { KeptDraft } from "./kept.js";
import { Menu } from "./menu.js";
import { Recorder } from "./recorder.js";

const MiB = 1 << 20;
const [form, box, picker] = ["composer", "text", "files"].map(byId);

// Safari ends the composition before it reports the Enter that did so. Only the key code 229 gives that away.
const isComposing = (key) => key.isComposing || key.keyCode === 229;

function notKept() {
  hint("This browser has no room to keep your draft, so send it before you leave the page.");
}

export class Composer {
  // on has send(text, files, inPrivate), which may fail, isPrivate() and changed().
  constructor(on) {
    this.on = on;
    // Each file has a name, a type and bytes, and voice is set on a recording. The list is replaced, never changed.
    this.files = [];
    // A draft that was written in private stays so, even if another device leaves private meanwhile.
    this.isPrivate = false;
    this.reading = Promise.resolve();
    this.unread = 0; // files that are attached but not yet in this.files
    this.kept = null; // until restore has read it, so that early typing does not overwrite it
    this.addresses = [];
    const recorded = (note) => this.attach([new File([note], "Voice note", { type: note.type })], true);
    this.recorder = new Recorder(recorded, () => this.draftChanged());
    this.menu = new Menu((name) => this.startWith(name));
    this.listen();
  }

  listen() {
    form.onsubmit = (submit) => {
      submit.preventDefault();
      this.submit();
    };
    box.onkeydown = (key) => {
      if (isComposing(key) || key.shiftKey) {
        return;
      }
      if (this.menu.press(key.key)) {
        key.preventDefault();
      } else if (key.key === "Enter" && !matchMedia("(pointer: coarse)").matches) {
        key.preventDefault(); // on a touch screen Enter starts a line, as it does in other messaging apps
        form.requestSubmit();
      }
    };
    box.oninput = () => {
      this.menu.typed(box.value);
      this.draftChanged();
    };
    box.onpaste = (paste) => this.attach(paste.clipboardData.files);
    byId("send").onmousedown = (down) => down.preventDefault(); // keeps a phone's keyboard up
    byId("attach").onclick = () => picker.click();
    picker.onchange = () => {
      this.attach(picker.files);
      picker.value = "";
    };
    document.ondragover = (drag) => drag.preventDefault();
    document.ondrop = (drop) => {
      drop.preventDefault();
      this.attach(drop.dataTransfer.files);
    };
  }

  // restore brings back what was being written when the page was left.
  async restore() {
    const kept = new KeptDraft(() => this.keep());
    const draft = await kept.load();
    this.kept = kept;
    if (draft) {
      const typed = box.value === draft.text ? "" : box.value; // a browser may have refilled the box itself
      box.value = [draft.text, typed].filter(Boolean).join("\n");
      this.files = draft.files.concat(this.files);
      this.isPrivate = this.isPrivate || draft.private;
      if (draft.files.length < draft.fileCount) {
        hint("The files of this draft were not kept on this device. Attach them again.");
      }
    }
    this.filesChanged();
  }

  // setPrivate moves the draft to where its new mode keeps it.
  setPrivate(isPrivate) {
    this.isPrivate = isPrivate && !this.isEmpty();
    this.keep();
  }

  hasContent() {
    return box.value !== "" || this.files.length > 0;
  }

  // A draft begins with a recording or a file that is still on its way, and has its mode from then.
  isEmpty() {
    return !this.hasContent() && !this.recorder.isActive && this.unread === 0;
  }

  startWith(command) {
    box.value = `/${command} ${box.value.replace(/^\/\S*\s*/, "")}`;
    box.focus();
    this.draftChanged();
  }

  keep() {
    this.kept?.save({ text: box.value, files: this.files, isPrivate: this.isPrivate }).catch(notKept);
  }

  draftChanged() {
    this.isPrivate = !this.isEmpty() && (this.isPrivate || this.on.isPrivate());
    form.classList.toggle("has-draft", this.hasContent());
    box.style.height = "auto";
    box.style.height = `${box.scrollHeight + 2}px`;
    this.keep();
    this.on.changed();
  }

  filesChanged() {
    // A note that is sent straight from the microphone has a player that is still about to load it.
    for (const player of byId("attached").querySelectorAll("audio")) {
      player.removeAttribute("src");
      player.load();
    }
    this.addresses.splice(0).forEach((address) => URL.revokeObjectURL(address));
    byId("attached").replaceChildren(...this.files.map((file) => this.chip(file)));
    this.draftChanged();
  }

  chip(file) {
    const remove = button("×", () => {
      this.files = this.files.filter((other) => other !== file);
      this.filesChanged();
      box.focus();
    });
    remove.setAttribute("aria-label", `Remove ${file.name}`);
    return make("div", { className: "chip" }, this.glimpse(file), remove);
  }

  // glimpse is a file's thumbnail, a player for a voice note, or else its name.
  glimpse(file) {
    if (!file.voice && !/^image\/(png|jpeg|gif|webp)$/.test(file.type)) {
      return make("span", {}, file.name);
    }
    const src = URL.createObjectURL(new Blob([file.bytes], { type: file.type }));
    this.addresses.push(src);
    return file.voice ? make("audio", { src, controls: true, title: file.name }) : make("img", { src, alt: file.name });
  }

  // attach reads each file at once, since the one on the disk may have gone by the time that it is sent.
  attach(chosen, voice = false) {
    hint("");
    for (const file of [...chosen]) {
      this.unread++;
      this.reading = this.reading.then(() => this.read(file, voice))
        .catch(() => hint(`${file.name} could not be read. Attach it again.`))
        .then(() => {
          this.unread--;
          this.filesChanged();
        });
    }
    this.draftChanged();
  }

  async read(file, voice) {
    const total = this.files.reduce((sum, other) => sum + other.bytes.byteLength, file.size);
    if (file.size > 20 * MiB) {
      hint(`${file.name} is over 20 MiB. Compress it, or send a part.`);
    } else if (this.files.length === 10 || total > 50 * MiB) {
      hint("A message holds up to 10 files and 50 MiB. Send the rest in another.");
    } else {
      const bytes = await file.arrayBuffer();
      this.files = [...this.files, { name: file.name, type: file.type, bytes, voice }];
    }
  }

  // The box gets the message back if it cannot be kept for sending.
  async submit() {
    await this.recorder.finish();
    await this.reading;
    const [text, files, inPrivate] = [box.value.trim(), this.files, this.isPrivate || this.on.isPrivate()];
    if (!text && files.length === 0) {
      return;
    }
    [box.value, this.files] = ["", []];
    hint("");
    this.menu.filter(null);
    this.filesChanged();
    try {
      await this.on.send(text, files, inPrivate);
    } catch (refused) {
      [box.value, this.files, this.isPrivate] = [text + box.value, files.concat(this.files), inPrivate];
      this.filesChanged();
      hint("This browser has no room for the message. Free some space, and send it again.");
    }
  }
}
