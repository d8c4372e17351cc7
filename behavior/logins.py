"""A log-in against the account's earlier ones, and which log-in each payment belongs to."""

from typing import NamedTuple

import numpy as np

from ..core.biometrics import MODALITIES
from ..core.clock import DAY, HOUR, MINUTE
from ..core.jit import kernel
from ..core.rows import DEVICE, FRAUD, GENUINE, PAYMENT, PAYMENT_LABEL, SESSION, SESSION_LABEL
from ..core.scorer import Grounds, Group, Ledger, Signal
from ..core.tables import NONE, SLOT, Array, Record, find, grown, grown_map, put
from .biometrics import Modality, read_steps
from .model import BehaviorModel

OPEN_FOR = 2 * HOUR
UNJUDGED, CLEARED, CONDEMNED = range(3)
_MOST_WALKED, _MOST_OPEN = 48, 8
_FEWEST_FOR_HOURS = 10
_EARTH_KM = 6371.0
_SAME_PLACE_KM = 300  # locating an IP address is no more exact
_EARLY = -2  # and below: the verdict on a log-in that has not come yet

_SIGNALS = (
    Signal("place_distance", "the log-in is {} km from any earlier one", "number", "the place is unknown"),
    Signal("new_country", "the account has never logged in from this country", "flag", "the country is not new"),
    Signal("travel_speed", "getting here since the last log-in takes {} km/h", "number", "the place has not changed"),
    Signal("country_hop", "the last log-in, within the hour, was in another country", "flag"),
    Signal("usual_login_hour", "{} of the account's log-ins are at this time of day", "share"),
    Signal("logins_hour", "the account had {} other log-ins in the last hour"),
    Signal("intruders_device", "this device first came to the account in a fraudulent log-in", "flag"),
    *(
        Signal(f"{name}_error", f"this {words} is {{}} times as likely from someone else as from the owner", "odds")
        for name, words in zip(MODALITIES, ("typing", "mouse movement", "touch", "browsing"), strict=True)
    ),
)
_BIOMETRIC = slice(len(_SIGNALS) - len(MODALITIES), None)
_LOGIN = np.dtype(
    [
        *((name, "i8") for name in ("seq", "time")),
        *((name, "u8") for name in ("key", "device", "ip", "address")),
        *(("latitude", "f4"), ("longitude", "f4"), ("previous", "i4")),
        *(("country", "u2"), ("channel", "u2"), ("verdict", "u1")),
    ],
    align=True,
)


class _Tables(NamedTuple):
    sizes: Array  # log-ins, keys
    latest: Array  # by account
    numbers: Array  # by a log-in's key, or that of one of its payments
    logins: Array


@kernel
def _kilometres(first: Record, second: Record) -> float:
    north, other, east = np.radians(first.latitude), np.radians(second.latitude), first.longitude - second.longitude
    half = np.sin((north - other) / 2) ** 2 + np.cos(north) * np.cos(other) * np.sin(np.radians(east) / 2) ** 2
    return 2 * _EARTH_KM * np.arcsin(np.sqrt(1.0 if half > 1 else half))


@kernel
def _compare(logins: Array, now: Record, out: Record, note: Record) -> None:
    walked = same_hour = countries = same_country = out.logins_hour = 0.0
    at, travelled, cleared = now.previous, False, False
    for _ in range(_MOST_WALKED):
        if at == NONE:
            break
        earlier, at = logins[at], logins[at].previous
        gap, distance = abs(now.time - earlier.time), _kilometres(now, earlier)
        out.logins_hour += gap <= HOUR
        if earlier.device == now.device != 0:
            # It is an intruder's only if its first log-in was: a scam is paid from the victim's own.
            cleared |= earlier.verdict == CLEARED
            out.intruders_device, note.intruder = (
                earlier.verdict == CONDEMNED and at != NONE and not cleared,
                earlier.seq,
            )
        if earlier.verdict == CONDEMNED:
            continue
        if walked == 0 and np.isnan(distance) and earlier.country and now.country:
            out.country_hop = gap <= HOUR and earlier.country != now.country
        if not travelled and not np.isnan(distance):
            travelled, note.last = True, earlier.seq
            if distance > _SAME_PLACE_KM:
                out.travel_speed = distance * HOUR / max(gap, MINUTE)
        walked += 1
        same_hour += (now.time - earlier.time + 2 * HOUR) % DAY <= 4 * HOUR
        # A place is not made usual by a second try from it.
        if gap > OPEN_FOR or earlier.verdict == CLEARED or at == NONE:
            out.place_distance = np.fmin(out.place_distance, distance)
            countries, same_country = (
                countries + (earlier.country != 0),
                same_country + (earlier.country == now.country),
            )
    if now.country and countries:
        out.new_country = same_country == 0
    if walked >= _FEWEST_FOR_HOURS:
        out.usual_login_hour = same_hour / walked


@kernel
def _open_login(tables: _Tables, row: Record) -> int:
    """The payer's latest recent log-in that no other device or channel rules out."""
    at = find(tables.latest, row.payer)
    for _ in range(_MOST_OPEN):
        if at == NONE:
            break
        login = tables.logins[at]
        same_device = login.device == row.device or login.device == 0 or row.device == 0
        same_channel = login.channel == row.channel or login.channel == 0 or row.channel == 0
        if abs(row.time - login.time) <= OPEN_FOR and same_device and (same_channel or login.device == row.device != 0):
            return at
        at = login.previous
    return NONE


@kernel
def _judge(tables: _Tables, row: Record) -> None:
    """A payment's fraud label becomes, in place, a label on the log-in that it was made in."""
    number = find(tables.numbers, row.key)
    if row.kind == PAYMENT_LABEL:
        if number < 0 or (row.flag == GENUINE and tables.logins[number].verdict != CONDEMNED):
            return
        row.kind, row.key = SESSION_LABEL, tables.logins[number].key
    verdict = CONDEMNED if row.flag >= FRAUD else CLEARED
    if number >= 0:
        tables.logins[number].verdict = verdict
    else:
        put(tables.numbers, row.key, _EARLY - verdict)
        tables.sizes[1] += 1


@kernel
def _take(tables: _Tables, rows: Array, keep: bool, outs: Array, notes: Array, opens: Array) -> None:
    first, place, payment = tables.sizes[0], 0, 0
    for at in range(len(rows)):
        row, number = rows[at], NONE
        if row.kind == SESSION:
            number, login = first + place, tables.logins[first + place]
            login.seq, login.time, login.key, login.previous = (
                row.seq,
                row.time,
                row.key,
                find(tables.latest, row.payer),
            )
            login.device, login.ip, login.address, login.channel = row.device, row.ip, row.address, row.channel
            login.latitude, login.longitude, login.country = row.latitude, row.longitude, row.country
            login.verdict = max(_EARLY - find(tables.numbers, row.key), UNJUDGED)
            _compare(tables.logins, login, outs[place], notes[place])
            place += 1
            if keep:
                put(tables.latest, row.payer, number)
                tables.sizes[0] += 1
        elif row.kind == PAYMENT:
            opens[payment].login = number = _open_login(tables, row)
            opens[payment].verdict = UNJUDGED if number == NONE else tables.logins[number].verdict
            payment += 1
        elif keep and (row.kind == SESSION_LABEL or row.kind == PAYMENT_LABEL):
            _judge(tables, row)
        if keep and number != NONE:
            put(tables.numbers, row.key, number)
            tables.sizes[1] += 1


class Logins(Ledger):
    part = "behavior"
    group: Group = "behavior"
    signals = _SIGNALS

    def __init__(self, model: BehaviorModel) -> None:
        super().__init__(last="i8", intruder="i8", strangest=("u1", len(MODALITIES)))
        lines = model.learned.modalities
        self._modalities = [Modality(name, model.networks.get(name), lines.get(name)) for name in MODALITIES]
        self.tables = _Tables(np.zeros(2, np.int64), np.zeros(0, SLOT), np.zeros(0, SLOT), np.zeros(0, _LOGIN))
        # For each payment: its log-in, and the verdict on that at the time.
        self.opens, self._payments = np.zeros(0, np.dtype([("login", "i4"), ("verdict", "u1")], align=True)), 0
        self.latest_opens = self.opens

    def take(self, rows: Array, *, keep: bool) -> None:
        kinds, (sizes, latest, numbers, logins) = np.bincount(rows["kind"], minlength=SESSION + 1), self.tables
        count, paid, most = self.count + kinds[SESSION], self._payments + kinds[PAYMENT], int(sizes[1]) + len(rows)
        self.tables = _Tables(
            sizes, grown_map(latest, int(count) + 1), grown_map(numbers, most + 1), grown(logins, count)
        )
        self.opens = grown(self.opens, paid)
        self.latest_opens, self._payments = self.opens[self._payments : paid], paid if keep else self._payments
        outs, notes = self.next_places(int(kinds[SESSION]), keep=keep)
        _take(self.tables, judged := rows.copy(), keep, outs, notes, self.latest_opens)
        if (own := (judged["kind"] == SESSION) | (judged["kind"] == SESSION_LABEL)).any():
            for place, modality in enumerate(self._modalities):
                errors, strangest = modality.judge(judged[own], read_steps(rows, modality.name), keep=keep)
                outs[f"{modality.name}_error"], notes["strangest"][:, place] = modality.log_odds(errors), strangest

    def biometric_errors(self, numbers: Array) -> Array:
        """[log-in, modality], in log-odds that it is someone else's."""
        return self.values[numbers, _BIOMETRIC]

    def strangest(self, number: int, modality: int) -> str:
        return list(MODALITIES[self._modalities[modality].name].values())[self.notes["strangest"][number, modality]]

    def grounds(self, number: int) -> dict[str, Grounds]:
        cited: dict[str, int] = dict.fromkeys(
            ("travel_speed", "place_distance", "new_country"), self.notes["last"][number]
        )
        cited["intruders_device"] = self.notes["intruder"][number]
        return {code: Grounds(edges=[(int(seq), DEVICE)]) for code, seq in cited.items() if seq} | {
            f"{modality.name}_error": Grounds(f"least like their own is {self.strangest(number, place)}")
            for place, modality in enumerate(self._modalities)
            if self.biometric_errors(number)[place] > 0
        }
