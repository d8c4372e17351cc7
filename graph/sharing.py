"""Features of the cards, devices, IP addresses and contact details that accounts share."""

import numpy as np

from ..core.clock import DAY
from ..core.jit import kernel
from ..core.rows import CARD, DEVICE
from ..core.scorer import Signal
from ..core.tables import NONE, Record
from .layout import NOBODY, Graph, has_link, holders, last_link
from .taint import is_tainted

MOST_LINKS = 24
# What more accounts than this share, such as a carrier's IP address, is not evidence.
MOST_HOLDERS = 20

PARTY_SIGNALS = (
    Signal("cards", "PARTY has used {} cards"),
    Signal("devices", "PARTY has used {} devices"),
    Signal("new_cards", "PARTY added {} cards in the last 14 days"),
    Signal("new_credentials", "PARTY added {} cards, devices or other details in the last 14 days"),
    Signal("since_new_credential", "PARTY added a card, device or other detail {} ago", "duration"),
    Signal("card_sharers", "PARTY's cards are used by {} other accounts"),
    Signal("device_sharers", "PARTY's devices are used by {} other accounts"),
    Signal("rare_sharing", "PARTY shares rarely shared details with other accounts (weight {})", "number"),
    Signal("shares_with_fraud", "PARTY shares details with confirmed fraud (weight {})", "number"),
)
CREDENTIAL_SIGNALS = (
    *(
        Signal(
            f"{code}_is_new",
            f"the payer has never used this {thing}",
            "flag",
            f"the {thing} is not new to the payer",
            f"there is no {thing} to compare with earlier ones",
        )
        for code, thing in (("card", "card"), ("device", "device"), ("ip", "IP address"))
    ),
    Signal("card_accounts", "{} other accounts have used this card", otherwise="no card was used"),
    Signal("device_accounts", "{} other accounts have used this device", otherwise="no device was given"),
    Signal("ip_accounts", "{} other accounts have used this IP address", otherwise="no IP address was given"),
    Signal("credential_fraud", "this card, device or IP address is tied to confirmed fraud (weight {})", "number"),
)
PAYMENT_SIGNALS = (
    Signal("shared_between_parties", "the payer and the payee share details (weight {})", "number"),
    *CREDENTIAL_SIGNALS,
)


@kernel
def rarity(sharers: int) -> float:
    """How much it says to share something with so many other accounts."""
    return 1 / sharers if 0 < sharers < MOST_HOLDERS else 0.0


@kernel
def _tainted_share(graph: Graph, credential: int, account: int, sharers: int, now: Record) -> float:
    if rarity(sharers) == 0:
        return 0.0
    tainted, side = 0, last_link(graph, credential, now)
    while side != NONE:
        holder = graph.links[side >> 1].nodes[0]
        tainted += holder != account and is_tainted(graph, holder, now)
        side = graph.link_chains[side].previous
    return tainted * rarity(sharers)


@kernel
def measure_sharing(graph: Graph, at: int, out: Record) -> float:
    """Returns the weight of what this party shares with the other one."""
    now, account, other = graph.payments[at >> 1], graph.sides[at].node, graph.sides[at ^ 1].node
    side, between = last_link(graph, account, now), 0.0
    if side == NONE:
        return np.nan
    out.cards = out.devices = out.new_cards = out.new_credentials = 0
    out.card_sharers = out.device_sharers = out.rare_sharing = out.shares_with_fraud = 0
    out.since_new_credential = max(now.time - graph.links[side >> 1].time, 0)
    for _ in range(MOST_LINKS):
        if side == NONE:
            break
        link = graph.links[side >> 1]
        sharers, new = holders(graph, link.nodes[1], now) - 1, now.time - link.time <= 14 * DAY
        telling = sharers if rarity(sharers) > 0 else 0
        out.new_credentials += new
        if link.kind == CARD:
            out.cards += 1
            out.new_cards += new
            out.card_sharers += telling
        elif link.kind == DEVICE:
            out.devices += 1
            out.device_sharers += telling
        out.rare_sharing += rarity(sharers)
        out.shares_with_fraud += _tainted_share(graph, link.nodes[1], account, sharers, now)
        if other != account and has_link(graph, other, link.nodes[1], now):
            between += rarity(sharers)
        side = graph.link_chains[side].previous
    return between


@kernel
def measure_credentials(graph: Graph, now: Record, payer: int, out: Record) -> None:
    for slot in range(3):
        credential, known = now.credentials[slot], now.credential_known[slot]
        if credential == NOBODY:
            continue
        sharers = holders(graph, credential, now) - known
        if slot == 0:
            out.card_is_new, out.card_accounts = not known, sharers
        elif slot == 1:
            out.device_is_new, out.device_accounts = not known, sharers
        else:
            out.ip_is_new, out.ip_accounts = not known, sharers
        out.credential_fraud = np.fmax(out.credential_fraud, _tainted_share(graph, credential, payer, sharers, now))
