// Connects the server's updates to the page, and the user's input to the server.

import { Connection } from "./connection.js";
import { CaseDialog, ProgramEditor } from "./forms.js";
import { Input, markKeycaps } from "./input.js";
import { Panel } from "./panel.js";

const ALERTS = {
  lost: "The connection is lost. If wmenv is still running, the episode is paused and continues when this reconnects.",
  expired: "wmenv was restarted. Open the new address that it printed.",
  replaced: "The session was opened in another tab.",
};

const getElement = (id) => document.getElementById(id);
const page = {};
const panels = [];
const connection = new Connection(applyUpdate, showConnectionStatus);
const sendMessage = (message) => connection.sendMessage(message);
const input = new Input(sendMessage, runCommand);
const forms = { program: new ProgramEditor(sendMessage), case: new CaseDialog(page, sendMessage) };

const LOCAL_COMMANDS = {
  help: () => (getElement("help").open ? getElement("help").close() : getElement("help").showModal()),
  case: () => forms.case.open(),
  mouse: () => (document.pointerLockElement ? document.exitPointerLock() : getElement("panels").requestPointerLock()),
  escape: () => document.exitPointerLock(),
  screenshot: () => panels.forEach((panel) => panel.downloadFrame()),
};

function runCommand(name) {
  if (name in LOCAL_COMMANDS) LOCAL_COMMANDS[name]();
  else sendMessage({ type: "command", name });
}

function applyUpdate(update) {
  Object.assign(page, update.page);
  if (Object.keys(update.page).length) showPageState(update.page);
  update.panels.forEach((changes, index) => {
    if (!panels[index]) getElement("panels").append((panels[index] = new Panel()).element);
    panels[index].applyChanges(changes, page.is_live);
  });
  for (const { panel, name, bitmap } of update.images) panels[panel].drawImage(name, bitmap);
  markKeycaps("applied", panels.flatMap((panel) => panel.state.applied_keys));
  for (const { request, error } of update.replies) forms[request]?.showReply(error);
}

function showPageState(changes) {
  for (const button of getElement("commands").children) button.hidden = !page.commands.includes(button.dataset.command);
  getElement("open-case").hidden = !page.is_live;
  getElement("pause-label").textContent = page.is_paused ? "Resume" : "Pause";
  forms.program.applyChanges(page, changes);
  if (changes.help_rows) {
    const createCell = (text, index) => Object.assign(document.createElement(index ? "dd" : "dt"), { textContent: text });
    getElement("help-rows").replaceChildren(...page.help_rows.flatMap((row) => row.map(createCell)));
  }
}

function showConnectionStatus(status) {
  const isConnected = status === "connected";
  document.body.classList.toggle("offline", !isConnected);
  getElement("connection").textContent = isConnected ? "connected" : "offline";
  getElement("connection").className = `badge ${isConnected ? "good" : "bad"}`;
  getElement("alert").hidden = isConnected;
  getElement("alert-text").textContent = ALERTS[status] ?? "";
  getElement("reconnect").hidden = status !== "replaced";
  for (const button of getElement("commands").children) button.disabled = !isConnected;
  if (isConnected) input.sendKeys();
  else if (getElement("case-start").disabled) forms.case.showReply("Not sent: the connection was lost.");
}

document.addEventListener("click", (event) => {
  const control = event.target.closest("button, summary");
  // After a pointer click, Space and Enter belong to the game again.
  if (event.detail) control?.blur();
  if (control?.dataset.command) runCommand(control.dataset.command);
});
getElement("reconnect").addEventListener("click", () => {
  getElement("reconnect").hidden = true;
  connection.connect();
});
input.listenToKeyboard(page);
input.listenToDragging(getElement("panels"));
input.listenToGamepads(getElement("gamepad"));
for (const pad of document.querySelectorAll(".pad")) input.listenToPad(pad);
connection.connect();
