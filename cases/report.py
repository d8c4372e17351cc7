"""A case report, as Markdown and as printable HTML."""

import hashlib
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import quote

import jinja2
import msgspec
from markupsafe import Markup

from ..core.home import Home, write_private
from ..graph import drawing
from .case_file import CaseFile, minute_of
from .claude import Facts, Unsupported
from .prose import Prose, from_template, recommended_actions

TEMPLATE = "template"
_LONGEST_NAME = 120
_MARKUP = re.compile(r"[\\`*_\[\]<>|#&!~$@]|:(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)]")


class Report(msgspec.Struct):
    case_id: str
    markdown: str
    html: str
    written_by: str  # the template, or a model


class Draft(msgspec.Struct):
    """A model's prose, with pseudonyms. It holds only for the facts that it was written from."""

    facts_sha256: str
    model: str
    prose: Prose


def digest(facts: Facts) -> str:
    return hashlib.sha256(facts.text.encode()).hexdigest()


def report_path(home: Home, case_id: str, suffix: str) -> Path:
    if len(name := quote(case_id, safe="")) > _LONGEST_NAME:
        name = f"{name[:_LONGEST_NAME]}-{hashlib.sha256(case_id.encode()).hexdigest()[:16]}"
    return home.folder("reports") / f"{name}{suffix}"


def _as_markdown(value: object) -> str:
    return value if isinstance(value, Markup) else _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=name.endswith(".html"),
        finalize=_as_markdown if name.endswith(".md") else None,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.from_string(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def flow_of(case: CaseFile) -> tuple[dict[str, drawing.Dot], list[drawing.Arrow]]:
    roles, dots, arrows = {member.account: member.role for member in case.members}, {}, []
    for payment in case.payments:
        ends = []
        for id, merchant in ((payment.doer, False), (payment.payee, payment.to_merchant)):
            kind = "Merchant" if merchant else roles.get(id, "Account") if id else "Cash"
            ends.append(key := f"{'merchant' if merchant else 'account' if id else 'cash'}:{id}")
            dots[key] = drawing.Dot(id or "cash", kind)
        arrows.append(drawing.Arrow(ends[0], ends[1], payment.amount))
    return dots, arrows


def _prose(home: Home, case: CaseFile) -> tuple[Prose, str]:
    with suppress(FileNotFoundError, msgspec.DecodeError, Unsupported):
        draft = msgspec.json.decode(report_path(home, case.id, ".json").read_bytes(), type=Draft)
        if draft.facts_sha256 == digest(facts := Facts(case)):
            return facts.checked(draft.prose), draft.model
    return from_template(case), TEMPLATE


def render(home: Home, case: CaseFile) -> Report:
    (prose, writer), (dots, arrows) = _prose(home, case), flow_of(case)
    fields = {
        "case": case,
        "opened": minute_of(case.opened),
        "prose": prose,
        "model": None if writer == TEMPLATE else writer,
        "actions": recommended_actions(case),
        "simulated": home.is_demo,
        "colours": {dot.kind: drawing.COLOURS.get(dot.kind, drawing.OTHER_COLOUR) for dot in dots.values()},
    }
    markdown = _template("report.md").render(fields, picture=Markup(drawing.as_mermaid(dots, arrows)))
    return Report(
        case.id, markdown, _template("report.html").render(fields, picture=Markup(drawing.draw(dots, arrows))), writer
    )


def write_report(home: Home, case: CaseFile) -> Path:
    report = render(home, case)
    write_private(report_path(home, case.id, ".md"), report.markdown.encode())
    write_private(path := report_path(home, case.id, ".html"), report.html.encode())
    return path
