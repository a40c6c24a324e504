// The microphone, which makes voice notes.
import { byId, hint } from "./dom.js";
import { twoDigits } from "./time.js";

const longestSeconds = 600;

// Safari records only MP4. The server tells the format from the bytes.
const formats = ["audio/webm;codecs=opus", "audio/mp4", "audio/ogg;codecs=opus"];

function explain(error) {
  switch (error.name) {
    case "NotAllowedError":
      return "The microphone is blocked. Allow it in this site’s settings, and try again.";
    case "NotFoundError":
      return "This device has no microphone.";
    default:
      return "The microphone could not be started. Close any app that is using it, and try again.";
  }
}

export class Recorder {
  // recorded is called with the Blob of each finished note, and changed whenever isActive changes.
  constructor(recorded, changed) {
    this.recorded = recorded;
    this.changed = changed;
    // A note is under way from the press of the button until it has been handed over or given up.
    this.isActive = false;
    byId("record").onclick = () => this.start();
    byId("finish").onclick = () => this.finish();
    byId("discard").onclick = () => {
      this.wanted = false;
      this.finish();
    };
    // A phone takes the microphone from a page that is out of view, so what there is so far is kept.
    addEventListener("visibilitychange", () => document.hidden && this.finish());
  }

  setActive(isActive) {
    this.isActive = isActive;
    this.changed();
  }

  async start() {
    if (!navigator.mediaDevices || !window.MediaRecorder) {
      hint(isSecureContext ? "This browser cannot record. Attach a recording instead."
        : "Voice notes work only at an https:// address. Ask the owner for one.");
      return;
    }
    hint("");
    byId("record").disabled = true;
    this.setActive(true);
    let microphone;
    try {
      microphone = await navigator.mediaDevices.getUserMedia({ audio: true });
      this.record(microphone);
    } catch (error) {
      microphone?.getTracks().forEach((track) => track.stop());
      hint(explain(error));
      this.setActive(false);
    }
    byId("record").disabled = false;
  }

  record(microphone) {
    const mimeType = formats.find((format) => MediaRecorder.isTypeSupported(format));
    const media = new MediaRecorder(microphone, { mimeType, audioBitsPerSecond: 32000 });
    const pieces = [];
    media.ondataavailable = (piece) => pieces.push(piece.data);
    media.start();
    const timer = this.showTime();
    this.media = media;
    this.wanted = true;
    this.stopped = new Promise((resolve) => { media.onstop = resolve; }).then(() => {
      clearInterval(timer);
      microphone.getTracks().forEach((track) => track.stop());
      byId("composer").classList.remove("is-recording");
      const note = new Blob(pieces, { type: mimeType });
      if (this.wanted && note.size > 0) {
        this.recorded(note);
      } else if (this.wanted) {
        hint("That was too short to record. Try again.");
      }
      this.setActive(false);
    });
    byId("composer").classList.add("is-recording");
    byId("finish").focus();
  }

  showTime() {
    const began = Date.now();
    const tick = () => {
      const seconds = Math.floor((Date.now() - began) / 1000);
      byId("recording").textContent = `${Math.floor(seconds / 60)}:${twoDigits(seconds % 60)}`;
      if (seconds >= longestSeconds) {
        this.finish().then(() => hint("A voice note can last ten minutes. Send this one, and record the rest."));
      }
    };
    tick();
    return setInterval(tick, 250);
  }

  // finish resolves once any recording has been handed over.
  async finish() {
    if (this.media && this.media.state !== "inactive") {
      this.media.stop();
    }
    await this.stopped;
  }
}
