"""The text reader on public sets, and threat intelligence through a running service.

python benchmarks/intel.py --data ../shared/data [--runs entities,smishing,relations,service,million] [--tuning]

With --tuning, entities are judged on CyNER's validation split alone.
"""

import argparse
import gzip
import ipaddress
import json
import re
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from harness import report, ringfence, serving
from sklearn.metrics import f1_score

from ringfence.core.events import Payment
from ringfence.core.home import Home
from ringfence.core.progress import say
from ringfence.core.rows import PAYMENT, heads, to_rows
from ringfence.engine.engine import Engine
from ringfence.intel.document import Document
from ringfence.intel.hub import Hub
from ringfence.intel.text.adapter import SHIPPED, own_adapter
from ringfence.intel.text.annotation import NO_RELATION, Entity, Example, Relation
from ringfence.intel.text.patterns import INDICATOR_TYPES
from ringfence.intel.text.reader import Passage, Reader
from ringfence.intel.text.shipped import public_sets as sets
from ringfence.proto import ringfence_pb2 as pb
from ringfence.server.client import Client
from ringfence.sources import simulator
from ringfence.training.fit import fit_model
from ringfence.training.history import History
from ringfence.training.recipe import Recipe

LADDER_TYPES = {2: "targets", 3: "uses", 10: "exploits", 8: "indicates"}
JUDGED_RELATIONS = ["uses", "targets", "exploits"]
CONTEXT_WORDS = 20
SENTENCES_PER_DOCUMENT = 50
PAGE_WORDS = 450
TRIALS = 20


def span_f1(reader: Reader, documents: list[Any], types: dict[str, str]) -> dict[str, float]:
    """Exact spans, micro-averaged."""
    ours = {kind: kinds for kinds in types.values() for kind in kinds.split("|")}
    ours |= dict.fromkeys(INDICATOR_TYPES, "artefact") if "artefact" in ours else {}
    true, found = set(), set()
    for number, document in enumerate(documents):
        example = sets.as_prose(document, types)
        true |= {(number, e.start, e.end, e.type) for e in example.entities}
        found |= {(number, e.start, e.end, ours[e.type]) for e in reader.read(example.text).entities if e.type in ours}
    hits, sizes = Counter(span[3] for span in true & found), Counter(span[3] for span in [*true, *found])
    return {kind: round(2 * hits[kind] / size, 3) for kind, size in sizes.items()} | {
        "all": 2 * hits.total() / sizes.total()
    }


def entities(data: Path, tuning: bool) -> dict[str, Any]:
    reader, (sentences,) = Reader(SHIPPED), sets.read_bio(data / f"cyner/{'valid' if tuning else 'test'}.txt.gz")
    documents = [sentences[at : at + SENTENCES_PER_DOCUMENT] for at in range(0, len(sentences), SENTENCES_PER_DOCUMENT)]
    scores = {"cyner": span_f1(reader, documents, sets.CYNER_TYPES)}
    if not tuning:
        types = {name: sets.ANNOCTR_TYPES[name] for name in ("MALWARE", "GROUP", "TOOL")}
        scores["annoctr"] = span_f1(reader, sets.read_bio(data / "annoctr/dev.bio.gz"), types)
    return {f"{name}_f1": f1.pop("all") for name, f1 in scores.items()} | {"f1_by_type": scores}


def smishing(data: Path, tuning: bool) -> dict[str, float]:
    reader, held_out = Reader(SHIPPED), [row for row in sets.read_messages(data / "sms_phishing.csv.gz") if row[2]]
    found = np.array([reader.read(text).intent == "phishing" for text, _, _ in held_out])
    labels = np.array([label for _, label, _ in held_out])
    against_ham = f1_score(labels[labels != "spam"] == "smishing", found[labels != "spam"])
    return {"smishing_f1": f1_score(labels == "smishing", found), "smishing_f1_against_ham": against_ham}


def _ladder(folder: Path, split: str) -> list[Example]:
    """Only the words near the two entities are kept: they lie up to pages apart."""
    texts, labels = (
        json.loads(gzip.decompress((folder / f"{split}_{name}.json.gz").read_bytes()))
        for name in ("sentence", "label_id")
    )
    examples = []
    for marked, label in zip(texts, labels, strict=True):
        words = marked.split()
        marks = np.flatnonzero([bool(re.search("</?e[12]>", word)) for word in words])
        near = np.abs(np.arange(len(words))[:, None] - marks).min(axis=1) <= CONTEXT_WORDS
        kept = " ".join(
            word if near[at] else "..." for at, word in enumerate(words) if near[at] or (at and near[at - 1])
        )

        def place(mark: str, text: str = kept) -> int:
            return len(re.sub("</?e[12]>", "", text[: text.index(mark)]))

        ends = [Entity(start=place(f"<e{n}>"), end=max(place(f"</e{n}>"), place(f"<e{n}>") + 1)) for n in (1, 2)]
        examples.append(
            Example(re.sub("</?e[12]>", "", kept), ends, [Relation(0, 1, LADDER_TYPES.get(label, NO_RELATION))])
        )
    return examples


def _type_pair(passage: Passage, example: Example) -> tuple[str, ...]:
    """LADDER's files have no types, so the shipped reader gives them."""
    found = passage.entities()
    return tuple(next((f.type for f in found if f.start < e.end and e.start < f.end), "") for e in example.entities)


def relations(data: Path, tuning: bool) -> dict[str, float]:
    train, test = (_ladder(data / "ladder", split) for split in ("train", "test"))
    with tempfile.TemporaryDirectory() as folder:
        (corpus := Path(folder, "corpus.jsonl")).write_bytes(b"\n".join(map(msgspec.json.encode, train)))
        start = time.perf_counter()
        ringfence("intel", "train", corpus, "--home", folder)
        seconds, tuned, shipped = time.perf_counter() - start, Reader(own_adapter(Home(Path(folder)))), Reader(SHIPPED)
    commonest, answers = defaultdict(Counter), defaultdict(list)
    for example in train[::3]:
        commonest[_type_pair(Passage(shipped, example.text), example)][example.relations[0].type] += 1
    for example in test:
        passage, pair = Passage(shipped, example.text), [tuple(example.entities)]
        answers["relation_f1"] += Passage(tuned, example.text).relations(pair)
        answers["shipped_relation_f1"] += passage.relations(pair)
        answers["type_pair_relation_f1"].append(
            max(seen := commonest[_type_pair(passage, example)], key=seen.get, default=NO_RELATION)
        )
    truth = [example.relations[0].type for example in test]
    figures = {
        name: f1_score(truth, found, labels=JUDGED_RELATIONS, average="micro") for name, found in answers.items()
    }
    return figures | {"intel_train_s": seconds}


def service(data: Path, tuning: bool) -> dict[str, float]:
    """From sending a document to the answer on a payment that it matches. Medians."""
    words = sets.as_prose(sets.read_bio(data / "annoctr/dev.bio.gz")[0], {}).text.split(" ")
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)), Client.for_home(folder) as client:

        def score(ip: str) -> tuple[Any, float]:
            start = time.perf_counter()
            decision = client.score(pb.Payment(id=str(start), payer="a", payee="b", amount="5", ip=ip))
            return decision.components.threat, 1000 * (time.perf_counter() - start)

        def to_changed_score(ip: str, text: str) -> float:
            time.sleep(0.5)
            start = time.perf_counter()
            client.add_intel(pb.IntelDocument(name=ip, content=text.encode()))
            assert score(ip)[0] > 0
            return 1000 * (time.perf_counter() - start)

        page, figures = " ".join(words[:PAGE_WORDS]), {}
        for block, (name, text) in enumerate(
            {"indicator_ms": "", "report_ms": f"{page}\n\nIts C2 server is at "}.items()
        ):
            times = [to_changed_score(ip := f"45.9.{100 + block}.{n}", text + ip) for n in range(TRIALS + 5)][5:]
            figures |= {name: float(np.median(times)), f"worst_{name}": max(times)}
        figures["score_ms"] = float(np.median([time.sleep(0.02) or score("45.9.7.7")[1] for _ in range(200)]))
        long_report = pb.IntelDocument(name="long", content=(page * 60).encode())
        reading = client._service.AddIntel.future(long_report, metadata=client._metadata)
        figures["score_while_reading_ms"] = float(
            np.median([time.sleep(0.02) or score("45.9.7.7")[1] for _ in range(200)])
        )
        assert not reading.done() and reading.result().format == "prose"
        start = time.perf_counter()
        receipt = ringfence("intel", "add", data / "stix/enterprise-attack-slice.json.gz", "--home", folder)
        assert receipt["set_aside"] == client.status().set_aside_events == 0
        return figures | {"attack_s": time.perf_counter() - start}


def million(data: Path, tuning: bool) -> dict[str, float]:
    """Two engines with a trained model score the same payments in turn. Every payment has an address to look up."""
    random = np.random.default_rng(0)

    def addresses(count: int) -> list[str]:
        return [str(ipaddress.ip_address(int(number))) for number in random.integers(11 << 24, 100 << 24, count)]

    with tempfile.TemporaryDirectory() as folder:
        simulator.write_folder(simulator.simulate(0), Path(folder, "bank"))
        history, lines = History(Path(folder, "bank")), addresses(1_000_000)
        lines[::1000] = [f"{line}/{random.integers(24, 32)}" for line in lines[::1000]]
        start = time.perf_counter()
        facts = Hub(Home(Path(folder))).facts(Document(name="list", content="\n".join(lines).encode()))[0]
        seconds = time.perf_counter() - start
    rows = history.rows
    cut = int(heads(rows)[-20_000])
    model = fit_model(rows[:cut], int(rows["time"][cut]), Recipe(effort=0.3), say)
    plain, loaded = Engine(model), Engine(model)
    loaded.apply(to_rows(enumerate(facts, len(rows))))
    live: list[Payment] = list(history.payments(rows["seq"][cut:][rows["kind"][cut:] == PAYMENT].tolist()).values())
    for payment, ip in zip(live, addresses(len(live)), strict=True):
        payment.ip = ip
    figures, parts = {"million_read_s": seconds}, np.array_split(to_rows(enumerate(live, 10**7)), [2_000])
    for engine in (plain, loaded):
        engine.apply(rows[:cut])
    for name, part, size in (("million_slowdown", parts[0], 1), ("million_slowdown_batched", parts[1], 256)):
        ratios = []
        for turn, batch in enumerate(np.split(part, range(size, len(part), size))):
            took = {}
            for engine in (plain, loaded)[:: (-1) ** turn]:
                start = time.perf_counter()
                engine.step(batch, np.ones(len(batch), bool))
                took[engine] = time.perf_counter() - start
            ratios.append(took[loaded] / took[plain])
        figures[name] = float(np.median(ratios))
    return figures


def main() -> None:
    runs = {run.__name__: run for run in (entities, smishing, relations, service, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", default=",".join(runs))
    parser.add_argument("--tuning", action="store_true")
    options, figures = parser.parse_args(), {}
    for name in options.runs.split(","):
        figures |= (found := runs[name](options.data / "intel", options.tuning))
        say(f"{name}: {found}")
    report(figures)


if __name__ == "__main__":
    main()
