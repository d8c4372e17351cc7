"""Who was erased, as keyed hashes, and what is left of an event or decision without them."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from . import clock
from .decision import Decision, Node, Subgraph
from .errors import RingfenceError
from .events import Event, Label, Link, ListEdit, Payment, Profile, Session, StaffSession
from .home import Home, require_format, write_private

FORMAT = 1
FILE_NAME = "erasures.json"
ANONYMOUS, BLANK = "erased-", "[erased]"
SHORTEST_WORD = 6  # a shorter id in somebody's text is more likely an amount or a word

_IN_TEXT = "text"
_COMPOUND = re.compile(r"\+?\w[\w@.+:-]{4,}\w")
_SPACED_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: [A-Z\d]{4}){2,7}(?: [A-Z\d]{1,3})?\b")
_PLAIN = re.compile(r"\w{6,}")
_WHEREABOUTS = dict.fromkeys(["device", "ip", "country", "latitude", "longitude"])
_IMPERSONAL_NODES = ("Account", "Merchant", "Cash", "Transaction", "Session")


class ErasureList(msgspec.Struct):
    format: int
    hash_key_fingerprint: str
    hashes: dict[str, int]  # each with the time of its erasure


def decode_erasures(content: bytes, origin: Path) -> ErasureList:
    try:
        found = msgspec.json.decode(content, type=ErasureList)
    except msgspec.DecodeError as error:
        raise RingfenceError(f"{origin} is not a whole list of erasures: {error}") from None
    require_format(str(origin), found.format, FORMAT)
    return found


def _identity(node: Node) -> tuple[str, str]:
    return (_IN_TEXT, node.key.casefold()) if node.label == "Indicator" else (node.label.lower(), node.key)


class Erasures:
    """`event` gives the same result for an event, its retry and its stored copy, so none conflicts with another."""

    def __init__(self, home: Home) -> None:
        self._path, self.fingerprint = home.path / FILE_NAME, home.cards().fingerprint
        self._key = hashlib.blake2b(home.secret(home.hash_key.name).encode(), person=b"erasures").digest()
        self._hashes: dict[str, int] = {}
        self._read: tuple[int, ...] | None = None
        self.refresh()

    def __len__(self) -> int:
        return len(self._hashes)

    def refresh(self) -> None:
        """Takes in what another process has added."""
        try:
            stat = self._path.stat()
        except FileNotFoundError:
            return
        if (version := (stat.st_mtime_ns, stat.st_size)) != self._read:
            self._hashes, self._read = decode_erasures(self._path.read_bytes(), self._path).hashes, version

    def add(self, ids: Iterable[tuple[str, str]]) -> None:
        """Each is a kind and an id."""
        hashes = []
        for kind, id in ids:
            spellings = (id, id.partition(":")[2]) if kind == "account" else (id,)  # with and without its bank
            hashes += [self._hash(kind, id), *(self._hash(_IN_TEXT, word.casefold()) for word in spellings if word)]
        self.merge(dict.fromkeys(hashes, clock.now()))

    def merge(self, hashes: dict[str, int]) -> None:
        self.refresh()
        self._hashes = self._hashes | {hash: max(time, self._hashes.get(hash, 0)) for hash, time in hashes.items()}
        write_private(self._path, msgspec.json.encode(ErasureList(FORMAT, self.fingerprint, self._hashes)))

    def has(self, kind: str, id: str | None, at: int = 0) -> bool:
        """Whether it was erased, at that time or later."""
        return id is not None and self._hashes.get(self._hash(kind, id), -1) >= at

    def name(self, kind: str, id: str) -> str:
        """The id itself, unless it was erased."""
        return ANONYMOUS + self._hash(f"anonymous {kind}", id)[:13] if self.has(kind, id) else id

    def text(self, text: str) -> str:
        if len(text) < SHORTEST_WORD:
            return text
        if self._is_word(text):
            return BLANK
        text = _SPACED_IBAN.sub(lambda found: BLANK if self._is_word(found[0].replace(" ", "")) else found[0], text)
        return _COMPOUND.sub(self._blank_compound, text)

    def event(self, event: Event) -> Event:
        if not self._hashes:
            return event
        if isinstance(event, Payment):
            return self._payment(event)
        if isinstance(event, Session):
            if self.has("account", event.account):
                account = self.name("account", event.account)
                return replace(event, account=account, attributes={}, biometrics={}, **_WHEREABOUTS)
            return replace(event, attributes=self._texts(event.attributes))
        if isinstance(event, Link) and self.has("account", event.account):
            return Profile(time=0, account=self.name("account", event.account))
        if isinstance(event, Profile):
            if self.has("account", event.account):
                event = replace(event, time=0, account=self.name("account", event.account), opened_at=None)
            return replace(event, customer=event.customer and self.name("customer", event.customer))
        if isinstance(event, Label) and event.subject == "account":
            return replace(event, id=self.name("account", event.id))
        if isinstance(event, StaffSession) and any(self.has("account", id) for id in event.accounts):
            return replace(event, accounts=sorted({self.name("account", id) for id in event.accounts}))
        if isinstance(event, ListEdit):
            # A card or device may have another user by now, so a later entry for it must still match.
            if self.has(event.kind, event.value, 0 if event.kind == "account" else event.time):
                return replace(event, value=self.name(event.kind, event.value), reason=None)
            return replace(event, reason=event.reason and self.text(event.reason))
        return event

    def is_own(self, event: Event) -> bool:
        """Whether an erased person made this payment or log-in, under their own name or the anonymous one."""
        return any(
            (id := getattr(event, field, None)) and (id.startswith(ANONYMOUS) or self.has(kind, id))
            for field, kind in (("payer", "account"), ("account", "account"), ("customer", "customer"))
        )

    def reason(self, text: str, own: bool) -> str:
        """What a reason quotes is in brackets at its end."""
        return re.sub(r" \(.+ is listed under .+\)$", "", text) if own else self.text(text)

    def decision(self, decision: Decision, time: int, own: bool) -> Decision:
        reasons = [
            replace(reason, text=self.reason(reason.text, own)) if reason.code == "threat_match" else reason
            for reason in decision.reasons
        ]
        subgraph = decision.subgraph and self._subgraph(decision.subgraph, time, own)
        return replace(decision, reasons=reasons, subgraph=subgraph)

    def _payment(self, payment: Payment) -> Payment:
        own = self.has("account", payment.payer) or self.has("customer", payment.customer)
        if not own and not self.has("account", payment.payee):
            message = payment.message and self.text(payment.message)
            return replace(payment, message=message, attributes=self._texts(payment.attributes))
        # Nothing says which side a message or an extra column describes.
        return replace(
            payment,
            payer=payment.payer and self.name("account", payment.payer),
            payee=payment.payee and self.name("account", payment.payee),
            customer=payment.customer and self.name("customer", payment.customer),
            message=None,
            attributes={},
            **(_WHEREABOUTS | {"card": None} if own or payment.payer is None else {}),
        )

    def _subgraph(self, subgraph: Subgraph, time: int, own: bool) -> Subgraph:
        nodes: dict[str, Node] = {}
        for node in subgraph.nodes:
            if node.label in _IMPERSONAL_NODES:
                key = self.name("account", node.key) if node.label == "Account" else node.key
                nodes[node.id] = node if key == node.key else Node(f"{node.label}:{key}", node.label, key)
            elif not (own or self.has(*_identity(node), time)):
                nodes[node.id] = node
        edges = [
            replace(edge, source=nodes[edge.source].id, target=nodes[edge.target].id)
            for edge in subgraph.edges
            if edge.source in nodes and edge.target in nodes
            if edge.type != "USES" or nodes[edge.source].id == edge.source
        ]
        ends = {end for edge in edges for end in (edge.source, edge.target)}
        kept = {
            node.id: node
            for node in nodes.values()
            if node.id in ends or len(edges) == len(subgraph.edges) or node.label in (*_IMPERSONAL_NODES, "Employee")
        }
        return Subgraph(list(kept.values()), edges, subgraph.cypher)

    def _texts(self, attributes: dict[str, str]) -> dict[str, str]:
        return {name: self.text(value) for name, value in attributes.items()}

    def _blank_compound(self, found: re.Match[str]) -> str:
        if self._is_word(found[0]):
            return BLANK
        return _PLAIN.sub(lambda part: BLANK if self._is_word(part[0]) else part[0], found[0])

    def _is_word(self, word: str) -> bool:
        return self.has(_IN_TEXT, word.casefold())

    def _hash(self, kind: str, id: str) -> str:
        return hashlib.blake2b(f"{kind}\n{id}".encode(), key=self._key, digest_size=12).hexdigest()
