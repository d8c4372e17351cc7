"""The actor that consumes and publishes Kafka's topics. It reaches the service by gRPC, as any switch does."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient

from ..core.errors import Conflict, Forbidden, InvalidInput, RingfenceError, Unavailable
from ..core.home import Home, write_private
from ..engine.journal import Journal
from ..proto import ringfence_pb2 as pb
from ..sources.kafka import Kafka, Properties
from ..sources.kafka_messages import dated, dead_letter, read_event
from . import wire
from .client import Client

_AT_ONCE = 256  # one turn of the sequencer, so that a backlog never holds a gRPC caller up for longer
_PUBLISHED_AT_ONCE = 1_000
_IDLE_SECONDS, _RETRY_SECONDS, _PROBE_SECONDS, _DELIVERY_SECONDS = 0.05, 1, 3, 10

log = logging.getLogger(__name__)

Outgoing = tuple[str, str | None, bytes, dict[str, Any]]  # topic, key, value, headers


def _cause(error: Any) -> str:
    error = error.args[0] if isinstance(error, KafkaException) else error
    if isinstance(error, KafkaError):
        return error.str()
    return str(error) if isinstance(error, RingfenceError) else type(error).__name__


class _Sender:
    def __init__(self, properties: Properties) -> None:
        self._properties = properties | {"enable.idempotence": True, "message.timeout.ms": _DELIVERY_SECONDS * 1000}
        self._properties.setdefault("partitioner", "murmur2_random")  # as Java's clients choose
        self._producer: Producer | None = None

    def send(self, messages: Iterable[Outgoing]) -> None:
        """Returns once the brokers have them all. After a failure, the next producer starts afresh."""
        producer = Producer(self._properties) if self._producer is None else self._producer
        self._producer, errors = None, []
        for topic, key, value, headers in messages:
            producer.produce(topic, value, key, headers=headers, on_delivery=lambda error, _: errors.append(error))
        producer.flush()
        if failure := next(filter(None, errors), None):
            raise KafkaException(failure)
        self._producer = producer


class _Publisher:
    """Follows the journal, so each decision goes out at least once, however its event came in."""

    def __init__(self, home: Home, kafka: Kafka, properties: Properties) -> None:
        self._kafka, self._journal, self._sender = kafka, Journal(home), _Sender(properties)
        self._cursor_file, head = home.folder("run") / "kafka.cursor", self._journal.head()
        self._advance(min(int(self._cursor_file.read_text()), head) if self._cursor_file.exists() else head)

    def step(self) -> None:
        if not (entries := self._journal.decisions(self._cursor, _PUBLISHED_AT_ONCE)):
            return time.sleep(_IDLE_SECONDS)
        kafka, messages = self._kafka, list[Outgoing]()
        for entry in entries:
            decision = entry.decision
            assert decision
            value = (
                msgspec.json.encode(decision)
                if kafka.format == "json"
                else wire.to_message(pb.Decision, decision).SerializeToString()
            )
            headers = {"source": getattr(entry.event, "source", ""), "seq": str(entry.seq)}
            topics = not decision.rescored and kafka.decisions, decision.raises_alert and kafka.alerts
            messages += [(topic, decision.id, value, headers) for topic in topics if topic]
        self._sender.send(messages)
        self._advance(entries[-1].seq)

    def _advance(self, cursor: int) -> None:
        write_private(self._cursor_file, str(cursor).encode())
        self._cursor = cursor


class _Reader:
    """Offsets are committed after the journal and the dead letters. What is read twice, the journal counts once."""

    def __init__(self, home: Home, kafka: Kafka, properties: Properties) -> None:
        self._home, self._kafka, self._kinds, self._cards = home, kafka, kafka.consumed, home.cards()
        with Journal(home) as journal:
            # Offsets say what this journal holds, and two homes in one group would each see half of the payments.
            name = f"ringfence-{journal.id}"
        # As a static member, it takes over from its dead self at once.
        usual = {"group.id": name, "group.instance.id": name, "auto.offset.reset": "earliest"}
        by_hand = {"enable.auto.commit": False, "enable.auto.offset.store": False}
        self._properties, self._sender = usual | properties | by_hand, _Sender(properties)
        self._consumer: Consumer | None = None
        self._client: Client | None = None
        self._unfinished: list[Any] = []

    def step(self) -> None:
        if self._consumer is None:
            self._consumer = Consumer(self._properties)
            self._consumer.subscribe(list(self._kinds))
        if not self._unfinished:
            self._unfinished = self._fetch(self._consumer)
        if self._unfinished:
            self._sender.send([self._dead_letter(*refused) for refused in self._take(self._unfinished)])
            # Named, or the commit would take whatever had been fetched by the time that it is sent.
            ends = {(message.topic(), message.partition()): message.offset() + 1 for message in self._unfinished}
            self._unfinished = []
            self._consumer.commit(
                offsets=[TopicPartition(*place, end) for place, end in ends.items()], asynchronous=True
            )

    def _fetch(self, consumer: Consumer) -> list[Any]:
        first = consumer.poll(1)
        polled = [] if first is None else [first, *consumer.consume(_AT_ONCE - 1, 0)]
        messages = [message for message in polled if not message.error()]
        errors = [error for message in polled if (error := message.error())]
        if any(error.fatal() for error in errors):
            consumer.close()
            self._consumer, messages = None, []
        if errors and not messages:
            raise KafkaException(errors[0])
        return messages

    def _take(self, messages: list[Any]) -> list[tuple[Any, RingfenceError]]:
        """Returns those that were refused."""
        refused, read = [], []
        for message in messages:
            try:
                read.append((message, read_event(message.value(), self._kinds[message.topic()], self._kafka.format)))
            except InvalidInput as error:
                refused.append((message, error))
        events = [dated(event, message.timestamp()[1]) for message, event in read]
        for (message, undated), event, result in zip(read, events, self._score(events), strict=True):
            if isinstance(result, Conflict) and event is not undated:  # a sender's retry has a later timestamp
                (result,) = self._score([undated])
            if result:
                refused.append((message, result))
        return refused

    def _score(self, events: list[pb.Event], *, again: bool = False) -> list[RingfenceError | None]:
        """A call that fails as a whole is halved, until the event at fault stands alone and has failed twice."""
        if not events:
            return []
        if len(events) == 1 or sum(event.ByteSize() for event in events) < wire.LARGEST_MESSAGE // 2:
            self._client = self._client or Client.for_home(self._home.path)
            try:
                return self._client.score_quietly(events)
            except Unavailable, Forbidden:
                self._client.close()
                self._client = None  # the home's own key may be a new one
                raise
            except RingfenceError as error:
                if len(events) == 1:
                    return [error] if again else self._score(events, again=True)
        return self._score(events[: len(events) // 2]) + self._score(events[len(events) // 2 :])

    def _dead_letter(self, message: Any, error: RingfenceError) -> Outgoing:
        place = {"topic": message.topic(), "partition": message.partition(), "offset": message.offset()}
        place["code"] = wire.code_of(error).name
        kind, format = self._kinds[message.topic()], self._kafka.format
        log.warning("A message is dead-lettered", extra={"fields": place})
        return (
            self._kafka.dead_letters,
            None,
            dead_letter(message.value(), kind, format, str(error), place, self._cards),
            {},
        )


class KafkaBridge:
    def __init__(self, home: Home, kafka: Kafka) -> None:
        self._home, self._kafka = home, kafka
        self._admin: AdminClient | None = None
        self._problems: dict[str, str | None] = {}
        self._last_error = ""

    def work(self) -> str | None:
        """Returns what holds it up, if anything does."""
        self._attempt("Kafka", self._probe)
        return next(filter(None, self._problems.values()), None)

    def _probe(self) -> None:
        """Consumers and producers wait for a broker in silence."""
        if (admin := self._admin) is None:  # not `or`: a client with an empty queue is false
            self._admin = admin = self._start()
        topics = TopicCollection([*self._kafka.consumed, *self._kafka.published])
        for topic, answer in admin.describe_topics(topics, request_timeout=_PROBE_SECONDS).items():
            try:
                answer.result()
            except KafkaException as error:
                code = error.args[0].code()
                admin.poll(0)
                if code < 0:  # the client's own, and no broker's
                    raise Unavailable(f"no broker answers. {self._last_error}".strip()) from None
                if topic in self._kafka.consumed or code != KafkaError.UNKNOWN_TOPIC_OR_PART:  # or sending may make it
                    raise Unavailable(f"the topic {topic}: {_cause(error)}") from None
        self._last_error = ""

    def _start(self) -> AdminClient:
        home, kafka, properties = self._home, self._kafka, self._kafka.properties(self._home)
        listened_to: Properties = properties | {"error_cb": self._note}
        admin = AdminClient(listened_to)
        jobs: dict[str, Any] = {}
        if kafka.decisions or kafka.alerts:  # first, so that its cursor is before every consumed event
            jobs["Publishing to Kafka"] = _Publisher(home, kafka, properties)
        if kafka.consume:
            jobs["Consuming from Kafka"] = _Reader(home, kafka, properties)
        self._problems = dict.fromkeys(["Kafka", *jobs])
        for name, job in jobs.items():
            threading.Thread(target=self._repeat, args=[name, job.step], daemon=True).start()
        return admin

    def _note(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error.str().partition(" (after ")[0]

    def _repeat(self, name: str, step: Callable[[], None]) -> None:
        while True:
            if not self._attempt(name, step):
                time.sleep(_RETRY_SECONDS)

    def _attempt(self, name: str, step: Callable[[], None]) -> bool:
        try:
            step()
        except Exception as error:
            if (problem := f"{name}: {_cause(error)}") != self._problems.get(name):
                log.warning("%s", problem, exc_info=not isinstance(error, KafkaException | RingfenceError))
            self._problems[name] = problem
            return False
        self._problems[name] = None
        return True
