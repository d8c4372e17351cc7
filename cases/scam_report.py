"""A victim's call, acted on in one step."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..core.errors import InvalidInput, NotFound
from ..core.events import VICTIM_FRAUD_TYPES, Event, Payment
from ..core.intake import Intake
from ..cypher import statement
from ..engine.journal import Journal
from ..graph.store import Store
from .queries import run_query

UNKNOWN_BANK = "unknown"


@dataclass
class ScamReport:
    payments: dict[int, Payment]  # by seq
    fraud_type: str
    author: str

    @classmethod
    def of(cls, journal: Journal, source: str, ids: Sequence[str], fraud_type: str, author: str) -> ScamReport:
        if fraud_type not in VICTIM_FRAUD_TYPES:
            raise InvalidInput("--type", f"must be one of {', '.join(VICTIM_FRAUD_TYPES)}")
        payments = {}
        for id in ids:
            entry = journal.scored("transaction", source, id)[0]
            if entry is None or not isinstance(entry.event, Payment):
                raise NotFound(f"There is no payment {id!r}. Look for it with: ringfence query find_payments")
            payments[entry.seq] = entry.event
        return cls(payments, fraud_type, author)

    @property
    def case_id(self) -> str:
        return f"C-V{min(self.payments)}"

    @property
    def victims(self) -> set[str | None]:
        return {payment.payer for payment in self.payments.values()}

    @property
    def payees(self) -> list[str]:
        """Never a merchant: one stolen card is no reason to block a shop. Nor the victim's own other account."""
        return sorted(
            {payment.payee for payment in self.payments.values() if payment.payee not in self.victims and payment.payee}
        )

    def events(self, intake: Intake) -> list[Event]:
        label = {"subject": "transaction", "fraud": True, "fraud_type": self.fraud_type, "author": self.author}
        block = {"list": "block", "kind": "account", "reason": f"case {self.case_id}", "author": self.author}
        return [
            *(intake.label(label | {"id": payment.id, "source": payment.source}) for payment in self.payments.values()),
            *(intake.list_edit(block | {"value": payee}) for payee in self.payees),
        ]

    def open_case(self, store: Store) -> None:
        store.write(statement("open_victim_case"), caseId=self.case_id, seqs=list(self.payments), author=self.author)

    def other_victims(self, store: Store) -> tuple[list[dict[str, Any]], list[str]]:
        answers = {payee: run_query(store, "other_victims", {"account": payee}) for payee in self.payees}
        rows = [
            row | {"paid": payee}
            for payee, a in answers.items()
            for row in a.rows
            if row["account"] not in self.victims
        ]
        return rows, [cut for answer in answers.values() for cut in answer.cuts]

    def recalls(self, store: Store) -> tuple[dict[str, list[dict[str, Any]]], list[str]]:
        """By receiving bank: each reported payment, and each onward one to an account that still holds some of it."""
        recalls, cuts = [], []
        for payment in self.payments.values():
            trail = run_query(store, "money_forwards", {"id": payment.id, "source": payment.source})
            cuts += trail.cuts
            for step in trail.rows:
                if step["payee"] and step["attributable"] and (step["hop"] == 0 or step["leftAtPayee"]):
                    names = {
                        "payment": "id",
                        "date": "date",
                        "account": "payee",
                        "currency": "currency",
                        "amount": "amount",
                    }
                    recalls.append(
                        {"case": self.case_id, "reported_payment": payment.id, "hop": step["hop"]}
                        | {name: step[column] for name, column in names.items()}
                        | {"amount_to_recall": step["attributable"], "last_seen_there": step["leftAtPayee"]}
                        | {"reason": self.fraud_type}
                    )
        accounts = [recall["account"] for recall in recalls]
        banks = {row["account"]: row["bank"] for row in store.read(statement("read_banks"), accounts=accounts)}
        by_bank = defaultdict(list)
        for recall in recalls:
            bank = banks.get(recall["account"]) or recall["account"].rpartition(":")[0] or UNKNOWN_BANK
            by_bank[bank].append({"bank": bank} | recall)
        return by_bank, cuts
