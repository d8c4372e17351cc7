"""Credit transfers (pacs.008, pain.001) and their statuses (pacs.002), in XML or JSON, as rows of plain columns."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import IO, Any
from xml.sax import ContentHandler, SAXException

from defusedxml import DefusedXmlException
from defusedxml.expatreader import DefusedExpatParser

from ..core.errors import InvalidInput

Element = dict[str, Any]
Row = dict[str, Any] | InvalidInput

DEEPEST = 32
_TRANSFER, _STATUS = "CdtTrfTxInf", "TxInfAndSts"
_MESSAGES = ("FIToFICstmrCdtTrf", "CstmrCdtTrfInitn", "FIToFIPmtStsRpt", "FIToFIPmtSts")
_WRAPPERS = ("Document", "PmtInf", *_MESSAGES)
# From the most surely unique to the least. A status names them with `Orgnl` in front.
_REFERENCES = {"uetr": "UETR", "tx_id": "TxId", "end_to_end_id": "EndToEndId", "instruction_id": "InstrId"}
_NO_PAYMENT = InvalidInput("row", "is a message that names no single payment, such as the status of a whole group")
_CHUNK = 1 << 16


def _all(element: Any, path: list[str]) -> list[Any]:
    if isinstance(element, list):
        return [found for item in element for found in _all(item, path)]
    if not path:
        return [] if element in (None, "", "NOTPROVIDED") else [element]
    return _all(element.get(path[0]), path[1:]) if isinstance(element, Mapping) else []


def _first(element: Mapping[str, Any], *paths: str) -> Any:
    found = (value for path in paths for value in _all(element, path.split("/")))
    return next((value for value in found if not isinstance(value, Mapping)), None)


def _party(transfer: Mapping[str, Any], tag: str, role: str) -> dict[str, Any]:
    """One with no account goes by its own id, or else its name."""
    accounts = (f"{tag}Acct/{path}" for path in ("Id/IBAN", "Id/Othr/Id", "Prxy/Id"))
    persons = (f"{tag}/{path}" for path in ("Id/PrvtId/Othr/Id", "Id/OrgId/Othr/Id", "Id/OrgId/AnyBIC", "Nm"))
    bic = _first(transfer, f"{tag}Agt/FinInstnId/BICFI", f"{tag}Agt/FinInstnId/BIC")
    member = _first(transfer, f"{tag}Agt/FinInstnId/ClrSysMmbId/MmbId", f"{tag}Agt/FinInstnId/Othr/Id")
    return {
        role: _first(transfer, *accounts, *persons),
        f"{role}_bank": str(bic)[:8] + str(bic)[8:].removesuffix("XXX") if bic else member,
        f"{role}_phone": _first(transfer, f"{tag}/CtctDtls/MobNb", f"{tag}/CtctDtls/PhneNb"),
        f"{role}_email": _first(transfer, f"{tag}/CtctDtls/EmailAdr"),
    }


def _identity(element: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    references = {column: _first(element, prefix + tag) for column, tag in _REFERENCES.items()}
    return {"id": next(filter(None, references.values()), None), **references}


def _transfer(transfer: Mapping[str, Any]) -> Row:
    amounts = ("IntrBkSttlmAmt", "IntrBkSttlmAmt/Amt", "Amt/InstdAmt", "Amt/InstdAmt/Amt", "Amt/EqvtAmt/Amt")
    amount = next((path for path in amounts if _first(transfer, f"{path}/Ccy")), amounts[0])
    lines = _all(transfer, ["RmtInf", "Ustrd"]) or _all(transfer, ["RmtInf", "Strd", "CdtrRefInf", "Ref"])
    value = _first(transfer, f"{amount}/Amt", amount)
    return {
        **_identity(transfer, "PmtId/"),
        "time": _first(transfer, "AccptncDtTm", "GrpHdr/CreDtTm"),
        "amount": value if value is None else _Exact(value),
        "currency": _first(transfer, f"{amount}/Ccy"),
        **_party(transfer, "Dbtr", "payer"),
        **_party(transfer, "Cdtr", "payee"),
        "type": _first(transfer, "PmtTpInf/LclInstrm/Cd", "PmtTpInf/LclInstrm/Prtry", "PmtTpInf/SvcLvl/Cd"),
        "category": _first(transfer, "Purp/Cd", "Purp/Prtry", "PmtTpInf/CtgyPurp/Cd"),
        "message": " ".join(map(str, lines)),
    }


class _Exact(str):
    """An amount whose spelling is not in doubt, even as `1.200`: the standard's decimal mark is a point."""


def _row(tag: str, element: Mapping[str, Any]) -> Row:
    """`element` also has what its message and its batch say for all of their payments."""
    if tag == _TRANSFER:
        return _transfer(element)
    time, status = _first(element, "GrpHdr/CreDtTm"), _first(element, "TxSts", "OrgnlGrpInfAndSts/GrpSts")
    return {**_identity(element, "Orgnl"), "time": time, "status": status}


def is_message(record: Element) -> bool:
    return not record.keys().isdisjoint(_MESSAGES) or isinstance(record.get("Document"), dict)


def _rows_below(element: ChainMap[str, Any]) -> Iterator[Row]:
    for tag in (_TRANSFER, _STATUS, *_WRAPPERS):
        for child in _all(element.maps[0], [tag]):
            if isinstance(child, dict):
                inner = element.new_child(child)
                yield from _rows_below(inner) if tag in _WRAPPERS else [_row(tag, inner)]


def rows_in(record: Element) -> list[Row]:
    return list(_rows_below(ChainMap(record))) or [_NO_PAYMENT]


class _Handler(ContentHandler):
    """Keeps what surrounds the current payment, but no earlier payment, so a file may be of any size."""

    def __init__(self, parser: DefusedExpatParser) -> None:
        self.rows: list[tuple[int, Row]] = []
        self.messages = 0
        self._parser, self._payments = parser, 0
        self._open: list[tuple[Element, int]] = [({}, 0)]
        self._text: list[str] = []

    def startElement(self, name: str, attrs: Any) -> None:
        if len(self._open) > DEEPEST:
            raise ValueError(f"it is nested more than {DEEPEST} deep")
        self._open.append(({"Ccy": attrs["Ccy"]} if "Ccy" in attrs else {}, self._parser.getLineNumber() or 0))
        self._text = []

    def characters(self, content: str) -> None:
        self._text.append(content)

    def endElement(self, name: str) -> None:
        tag, text, (element, line) = name.rpartition(":")[2], "".join(self._text).strip(), self._open.pop()
        self._text = []
        if tag in (_TRANSFER, _STATUS):
            self.rows.append((line, _row(tag, ChainMap(element, *(outer for outer, _ in reversed(self._open))))))
            self._payments += 1
        elif tag in _MESSAGES:
            self.rows += [] if self._payments else [(line, _NO_PAYMENT)]
            self.messages, self._payments = self.messages + 1, 0
        elif tag not in _WRAPPERS:
            value = element | {"Amt": text} if element and text else element or text
            self._open[-1][0].setdefault(tag, []).append(value)


def read_xml(file: IO[bytes]) -> Iterator[tuple[int, Row]]:
    parser = DefusedExpatParser(forbid_dtd=True)
    parser.setContentHandler(handler := _Handler(parser))
    try:
        while chunk := file.read(_CHUNK):
            parser.feed(chunk)
            yield from handler.rows
            handler.rows.clear()
        parser.close()
    except SAXException as error:
        raise ValueError(f"line {parser.getLineNumber()} is not XML: {error.getMessage()}") from None
    except DefusedXmlException:
        raise ValueError("it has a document type declaration, which no ISO 20022 message has") from None
    yield from handler.rows
    if not handler.messages:
        raise ValueError("it holds no pacs.008, pain.001 or pacs.002 message")
