// Keyboard, mouse, touch and gamepad. Each source holds its own keys, and the server receives their union.

const HEARTBEAT_MS = 250;
const SDL_KEY_NAMES = { Enter: "RETURN", NumpadEnter: "RETURN", ShiftLeft: "LSHIFT", ShiftRight: "RSHIFT" };

// Indices in the W3C standard gamepad layout.
const STICK_THRESHOLD = 0.4;
const AXIS_KEYS = [["A", "D"], ["W", "S"], ["←", "→"], ["↑", "↓"]];
const BUTTON_KEYS = {
  4: "roll-left", 5: "roll-right", 6: "sink", 7: "rise", 10: "hurry", 12: "W", 13: "S", 14: "A", 15: "D",
};
const BUTTON_COMMANDS = { 0: "enter", 1: "back", 2: "save", 3: "next", 8: "reset", 9: "pause" };

export class Input {
  #keysBySource = new Map();
  #sentKeys = "";
  #sendMessage;
  #runCommand;

  constructor(sendMessage, runCommand) {
    this.#sendMessage = sendMessage;
    this.#runCommand = runCommand;
    setInterval(() => this.sendKeys(), HEARTBEAT_MS);
    addEventListener("blur", () => this.releaseKeys());
    document.addEventListener("visibilitychange", () => this.releaseKeys());
  }

  /** Send the pressed keys. A hidden page sends no heartbeat, so the server suspends the episode. */
  sendKeys() {
    if (!document.hidden) this.#sendMessage({ type: "keys", keys: this.#listKeys() });
  }

  releaseKeys() {
    this.#keysBySource.clear();
    this.#setKeys(null, []);
  }

  /** `page` holds the server's key bindings once it has connected. */
  listenToKeyboard(page) {
    addEventListener("keyup", (event) => this.#setKeys(event.code, []));
    addEventListener("keydown", (event) => {
      const name = SDL_KEY_NAMES[event.code] ?? event.code.replace(/^(Key|Arrow)/, "").toUpperCase();
      const key = page.motion_keys?.[name];
      const command = page.command_keys?.[name];
      // macOS sends no keyup for a key that is released while Command is down.
      if (event.metaKey) this.releaseKeys();
      if (event.ctrlKey || event.metaKey || event.altKey || !(key || command) || isForElement(event, command)) return;
      event.preventDefault();
      if (key) this.#setKeys(event.code, [key]);
      else if (!event.repeat) this.#runCommand(command);
    });
  }

  /** Dragging over a `.screen` inside `container` rotates the camera, as does a locked pointer. */
  listenToDragging(container) {
    const positions = new Map();
    container.addEventListener("pointerdown", (event) => {
      if (!event.target.closest(".screen") || document.pointerLockElement || event.button) return;
      document.activeElement.blur();
      container.setPointerCapture(event.pointerId);
      positions.set(event.pointerId, [event.clientX, event.clientY]);
    });
    container.addEventListener("pointermove", (event) => {
      const previous = positions.get(event.pointerId);
      if (document.pointerLockElement) {
        this.#sendMessage({ type: "look", right: event.movementX, down: event.movementY });
      } else if (previous) {
        this.#sendMessage({ type: "look", right: event.clientX - previous[0], down: event.clientY - previous[1] });
        positions.set(event.pointerId, [event.clientX, event.clientY]);
      }
    });
    container.addEventListener("lostpointercapture", (event) => positions.delete(event.pointerId));
  }

  /** `pad` has the keycaps up, left, down and right. A finger may slide, and its empty corners are diagonals. */
  listenToPad(pad) {
    const [up, left, down, right] = [...pad.children].map((keycap) => keycap.dataset.key);
    const updateKeys = (event) => {
      if (!pad.hasPointerCapture(event.pointerId)) return;
      const box = pad.getBoundingClientRect();
      const column = Math.floor((3 * (event.clientX - box.left)) / box.width);
      const horizontalKeys = column < 1 ? [left] : column > 1 ? [right] : [];
      const isUpperRow = event.clientY < box.top + box.height / 2;
      const isDown = !horizontalKeys.length || event.clientY > box.bottom;
      this.#setKeys(event.pointerId, [...horizontalKeys, ...(isUpperRow ? [up] : isDown ? [down] : [])]);
    };
    pad.addEventListener("pointerdown", (event) => {
      pad.setPointerCapture(event.pointerId);
      updateKeys(event);
    });
    pad.addEventListener("pointermove", updateKeys);
    pad.addEventListener("lostpointercapture", (event) => this.#setKeys(event.pointerId, []));
    pad.addEventListener("contextmenu", (event) => event.preventDefault());
  }

  listenToGamepads(indicator) {
    let previousCommands = [];
    const pollGamepads = () => {
      const gamepads = navigator.getGamepads().filter((gamepad) => gamepad?.mapping === "standard");
      const commands = gamepads.flatMap((gamepad) => listPressedButtons(gamepad, BUTTON_COMMANDS));
      for (const command of commands) if (!previousCommands.includes(command)) this.#runCommand(command);
      previousCommands = commands;
      this.#setKeys("gamepads", gamepads.flatMap(listGamepadKeys));
      indicator.hidden = !gamepads.length;
      requestAnimationFrame(pollGamepads);
    };
    addEventListener("gamepadconnected", pollGamepads, { once: true });
  }

  #listKeys() {
    return [...new Set([...this.#keysBySource.values()].flat())].sort();
  }

  #setKeys(source, keys) {
    if (keys.length) this.#keysBySource.set(source, keys);
    else this.#keysBySource.delete(source);
    const pressedKeys = this.#listKeys();
    if (pressedKeys.join() === this.#sentKeys) return;
    this.#sentKeys = pressedKeys.join();
    this.#sendMessage({ type: "keys", keys: pressedKeys });
    markKeycaps("pressed", pressedKeys);
  }
}

export function markKeycaps(className, keys) {
  for (const keycap of document.querySelectorAll("[data-key]")) {
    keycap.classList.toggle(className, keys.includes(keycap.dataset.key));
  }
}

// Whether the focused element or an open dialog should receive the key instead.
function isForElement(event, command) {
  if (event.target.closest?.("input, textarea")) return true;
  if (document.querySelector("dialog[open]")) return command !== "help";
  return ["Enter", "Space"].includes(event.code) && Boolean(event.target.closest?.("button, summary"));
}

function listPressedButtons(gamepad, names) {
  return Object.keys(names).flatMap((index) => (gamepad.buttons[index]?.pressed ? [names[index]] : []));
}

function listGamepadKeys(gamepad) {
  const stickKeys = AXIS_KEYS.flatMap(([negative, positive], index) => {
    const value = gamepad.axes[index];
    return Math.abs(value) > STICK_THRESHOLD ? [value < 0 ? negative : positive] : [];
  });
  return [...stickKeys, ...listPressedButtons(gamepad, BUTTON_KEYS)];
}
