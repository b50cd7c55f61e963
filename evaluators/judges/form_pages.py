"""HTML pages for the human judge, and parsing of the submitted form."""

import base64
import hashlib
from collections.abc import Mapping
from html import escape
from importlib.resources import files

from wmenv.checklists import LABEL_KIND, Answer, Item
from wmenv.evaluators.judges.base import DEFAULT_TO_NO_INSTRUCTION, Inquiry
from wmenv.evaluators.judges.frames import encode_data_url

_THEME = (files("wmenv") / "report/page/theme.css").read_text(encoding="utf-8")
_STYLE = """
body { max-width: 110rem; margin: var(--space-4) auto; padding: 0 var(--page-padding) }
p, legend { white-space: pre-wrap; overflow-wrap: anywhere }
#connection { position: sticky; top: 0; background: var(--background) }
.frames { display: grid; gap: var(--space-2); grid-template-columns: repeat(auto-fill, minmax(max(15rem, 19%), 1fr)) }
figure { margin: 0 }
figure:has(:checked) { grid-column: 1 / -1; max-width: 60rem }
:checked + img { cursor: zoom-out }
img { display: block; width: 100%; border-radius: var(--radius); cursor: zoom-in }
video { display: block; width: min(100%, 55rem); max-height: 60vh }
figcaption { font-size: var(--text-small); color: var(--muted) }
form { max-width: 55rem }
fieldset { display: flex; flex-wrap: wrap; gap: var(--space-2) var(--space-3); align-items: center;
           margin: var(--space-3) 0; border: 1px solid var(--border); border-radius: var(--radius-large) }
legend { font-weight: 600 }
input[type=text] { flex: 1; min-width: 10rem }
button { margin-right: var(--space-2) }
"""
# The server responds with 202 until the next form is ready. A failed request does not show why the process exited.
_POLL_SCRIPT = """
function showConnection(isConnected) {
  document.getElementById("connection").hidden = isConnected
  document.querySelectorAll("button").forEach(button => button.disabled = !isConnected)
  document.getElementById("waiting")?.toggleAttribute("hidden", !isConnected)
}
async function pollServer() {
  const reply = await fetch(location.href, { method: "HEAD" }).catch(() => null)
  showConnection(reply !== null)
  if (reply?.status === 200 && document.getElementById("waiting")) location.replace(location.href)
  else setTimeout(pollServer, 500)
}
pollServer()
"""
_DISCONNECTED_MESSAGE = (
    "No connection to wmenv: it has finished or was stopped. If its terminal shows no results, run the command again."
)
_POLL_SCRIPT_DIGEST = base64.b64encode(hashlib.sha256(_POLL_SCRIPT.encode()).digest()).decode()
CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{_POLL_SCRIPT_DIGEST}'; "
    "media-src data:; connect-src 'self'; form-action 'self'; frame-ancestors 'none'"
)
_LABEL_CAPTIONS = "Accept", "Reject or correct", "Corrected label, if any"


def render_page(body: str) -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<link rel="icon" href="data:,"><title>wmenv</title><style>{_THEME}{_STYLE}</style>'
        '<p class="brand">wmenv <span>checklist</span></p>'
        f'<p id="connection" class="card warning" role="alert" hidden>{_DISCONNECTED_MESSAGE}</p>'
        f"{body}<script>{_POLL_SCRIPT}</script></html>"
    )


WAITING_PAGE = render_page('<h1 id="waiting">Waiting for the next episode…</h1>')


def render_checklist_form(inquiry: Inquiry, form_id: str) -> str:
    figures = "".join(
        '<figure><label><input type="checkbox" hidden>'
        f'<img src="{encode_data_url(frame)}" alt="Frame {number}"></label>'
        f"<figcaption>{number}</figcaption></figure>"
        for number, frame in enumerate(inquiry.frames, 1)
    )
    questions = "".join(_render_question(index, item) for index, item in enumerate(inquiry.items))
    return render_page(
        f'<h1>What does this video show?</h1><p>{escape(inquiry.context)}</p><div class="frames">{figures}</div>'
        f'<form method="post"><p>{DEFAULT_TO_NO_INSTRUCTION} Click a frame to enlarge it.</p>{questions}'
        f'<input type="hidden" name="ticket" value="{form_id}"><button class="primary">Save answers</button>'
        '<button name="skip" value="yes" formnovalidate>Skip, and leave unscored</button></form>'
    )


def parse_answers(fields: Mapping[str, str], inquiry: Inquiry) -> list[Answer] | None:
    """Return one answer per item from the posted `fields`, or None if any item is unanswered."""
    choices = [fields.get(f"answer{index}") for index in range(len(inquiry.items))]
    if not set(choices) <= {"yes", "no"}:
        return None
    return [
        item.make_answer(choices[index] == "yes", reason=fields.get(f"reason{index}", ""))
        for index, item in enumerate(inquiry.items)
    ]


def _render_question(index: int, item: Item) -> str:
    yes_caption, no_caption, placeholder = (
        _LABEL_CAPTIONS if item.kind == LABEL_KIND else ("Yes", "No", "Why? (optional)")
    )
    choices = "".join(
        f'<label><input type="radio" name="answer{index}" value="{value}" required> {caption}</label>'
        for value, caption in (("yes", yes_caption), ("no", no_caption))
    )
    reason = f'<input type="text" name="reason{index}" placeholder="{placeholder}" aria-label="{placeholder}">'
    return f"<fieldset><legend>{escape(item.question)}</legend>{choices}{reason}</fieldset>"
