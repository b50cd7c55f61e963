// The program editor, and the dialog that starts an episode from a photo and a prompt.

const getElement = (id) => document.getElementById(id);

export class ProgramEditor {
  #field = getElement("program");
  #sendMessage;

  constructor(sendMessage) {
    this.#sendMessage = sendMessage;
    this.#field.addEventListener("input", () => this.#sendProgram(false));
    getElement("program-form").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#sendProgram(true);
      document.activeElement.blur();
    });
  }

  applyChanges(page, changes) {
    getElement("editor").hidden = !page.is_live;
    getElement("undo").hidden = getElement("draft-hint").hidden = !page.has_whole_clip_model;
    if (changes.has_whole_clip_model) getElement("editor").open = true;
    if ("draft" in changes && document.activeElement !== this.#field) {
      this.#field.value = page.draft;
      this.showReply("");
    }
  }

  showReply(error) {
    getElement("program-error").textContent = error;
  }

  #sendProgram(shouldRun) {
    this.#sendMessage({ type: "program", text: this.#field.value, should_run: shouldRun });
  }
}

export class CaseDialog {
  #dialog = getElement("case");
  #page;
  #sendMessage;

  constructor(page, sendMessage) {
    this.#page = page;
    this.#sendMessage = sendMessage;
    getElement("case-cancel").addEventListener("click", () => this.#dialog.close());
    getElement("case-form").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submitCase().catch((error) => this.showReply(error.message));
    });
  }

  open() {
    getElement("case-form").reset();
    getElement("case-error").textContent = "";
    getElement("prompt").value = this.#page.prompt;
    getElement("photo").disabled = !this.#page.accepts_image;
    getElement("photo-hint").textContent = this.#page.accepts_image
      ? `Up to ${this.#page.max_upload_bytes / 1e6} MB. Without a photo, the current scene restarts with this prompt.`
      : "This model cannot start from a photo. The built-in one that can is --model photo.";
    this.#dialog.showModal();
  }

  /** Close the dialog if `error` is empty, and otherwise show it. */
  showReply(error) {
    Object.assign(getElement("case-start"), { disabled: false, textContent: "Start" });
    getElement("case-error").textContent = error;
    if (!error) this.#dialog.close();
  }

  async #submitCase() {
    const [file] = getElement("photo").files;
    const maxBytes = this.#page.max_upload_bytes;
    if (file?.size > maxBytes) throw new Error(`${file.name}: the file is too large; the maximum is ${maxBytes / 1e6} MB`);
    Object.assign(getElement("case-start"), { disabled: true, textContent: "Sending…" });
    const upload = file ? { filename: file.name, image: await readAsBase64(file) } : {};
    if (!this.#sendMessage({ type: "case", prompt: getElement("prompt").value, ...upload })) {
      throw new Error("Not sent: there is no connection.");
    }
  }
}

function readAsBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}
