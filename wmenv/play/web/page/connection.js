// The WebSocket to the server. It decodes updates, acknowledges each once it is drawn, and reconnects.

const REPLACED_CLOSE_CODE = 4000;
const RECONNECT_DELAY_MS = 500;
const SILENCE_TIMEOUT_MS = 6000; // the server sends an update at least once per second

export class Connection {
  #socket = null;
  #silenceTimer = 0;
  #isUploading = false;
  #onUpdate;
  #onStatus;

  /** `onStatus` receives "connected", "lost", "expired" (the token is refused) or "replaced" (by another page). */
  constructor(onUpdate, onStatus) {
    this.#onUpdate = onUpdate;
    this.#onStatus = onStatus;
  }

  connect() {
    const socket = (this.#socket = new WebSocket(`ws://${location.host}${location.pathname}socket`));
    let pendingUpdates = Promise.resolve();
    socket.binaryType = "arraybuffer";
    socket.onopen = () => this.#onStatus("connected");
    socket.onmessage = ({ data }) => {
      this.#restartSilenceTimer();
      pendingUpdates = pendingUpdates.then(() => this.#applyUpdate(socket, data)).catch(reportError);
    };
    socket.onclose = ({ code }) => this.#handleClose(code);
    this.#restartSilenceTimer();
  }

  /** Return whether `message` was sent. */
  sendMessage(message) {
    if (this.#socket?.readyState !== WebSocket.OPEN) return false;
    this.#socket.send(JSON.stringify(message));
    this.#isUploading ||= message.type === "case";
    return true;
  }

  async #applyUpdate(socket, buffer) {
    try {
      const update = await decodeUpdate(buffer);
      if (update.replies.some((reply) => reply.request === "case")) this.#isUploading = false;
      if (socket === this.#socket) this.#onUpdate(update);
    } finally {
      if (socket === this.#socket) this.sendMessage({ type: "ack" });
    }
  }

  #restartSilenceTimer() {
    clearTimeout(this.#silenceTimer);
    // Acknowledgements wait behind an upload, and the server sends nothing without them.
    const handleSilence = () => (this.#isUploading ? this.#restartSilenceTimer() : this.#handleClose());
    this.#silenceTimer = setTimeout(handleSilence, SILENCE_TIMEOUT_MS);
  }

  #handleClose(code) {
    clearTimeout(this.#silenceTimer);
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#socket = null;
    this.#isUploading = false;
    this.#onStatus(code === REPLACED_CLOSE_CODE ? "replaced" : "lost");
    if (code !== REPLACED_CLOSE_CODE) this.#reconnect();
  }

  // A WebSocket does not report why it was refused, and browsers delay one that has failed repeatedly.
  async #reconnect() {
    const signal = AbortSignal.timeout(SILENCE_TIMEOUT_MS);
    const response = await fetch(location.pathname, { signal }).catch(() => null);
    if (response?.status === 403) this.#onStatus("expired");
    else setTimeout(() => (response ? this.connect() : this.#reconnect()), RECONNECT_DELAY_MS);
  }
}

// updates.py describes the format.
async function decodeUpdate(buffer) {
  const headerLength = new DataView(buffer).getUint32(0);
  const update = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, headerLength)));
  let offset = 4 + headerLength;
  await Promise.all(
    update.images.map(async (image) => {
      const bytes = new Uint8Array(buffer, offset, image.size);
      offset += image.size;
      image.bitmap = await createImageBitmap(new Blob([bytes], { type: "image/jpeg" }));
    }),
  );
  return update;
}
