"""A real one-node Kafka on loopback, with TLS and a password. Its jars come from Maven Central, once for each user."""

import socket
import subprocess
from contextlib import ExitStack

from certificates import issue
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from helpers import wait_until

from ringfence.graph.neo4j_install import fetched, java

VERSION = "4.4.0"
PASSWORD = "a-test-broker's-password"


def jars():
    return fetched("org.apache.kafka", "kafka_2.13", VERSION)


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Broker:
    def __init__(self, folder):
        self.folder, self.process = folder, None
        self.address, controller = (f"127.0.0.1:{port}" for port in free_ports(2))
        issue(folder, "broker", issue(folder, "authority"), "127.0.0.1")
        self.authority, keystore = folder / "authority.pem", folder / "keystore.pem"
        keystore.write_text((folder / "broker.key").read_text() + (folder / "broker.pem").read_text())
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"CLIENTS://{self.address},CONTROLLER://{controller}",
            "listener.security.protocol.map": "CLIENTS:SASL_SSL,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "CLIENTS",
            "controller.listener.names": "CONTROLLER",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.authority,
            "sasl.enabled.mechanisms": "PLAIN",
            "sasl.mechanism.inter.broker.protocol": "PLAIN",
            "listener.name.clients.plain.sasl.jaas.config": "org.apache.kafka.common.security.plain.PlainLoginModule "
            f'required username="bank" password="{PASSWORD}" user_bank="{PASSWORD}";',
            "log.dirs": folder / "data",
            "num.partitions": 2,
            "log.cleaner.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
        }
        (folder / "properties").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        self.client = {"bootstrap.servers": self.address, "security.protocol": "sasl_ssl", "log_level": 0}
        self.client |= {"ssl.ca.location": str(self.authority)}
        self.client |= {"sasl.mechanism": "PLAIN", "sasl.username": "bank", "sasl.password": PASSWORD}
        self._java = [java(), "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", f"{jars()}/*"]

    def start(self, *topics):
        properties = self.folder / "properties"
        with (self.folder / "log").open("w") as log:
            format = ["kafka.tools.StorageTool", "format", "-t", "ringfenceTestClusterIQ", "-c", properties]
            subprocess.run([*self._java, *format], stdout=log, stderr=log, check=True)
            self.process = subprocess.Popen([*self._java, "kafka.Kafka", properties], stdout=log, stderr=log)
        admin = AdminClient(self.client | {"reconnect.backoff.max.ms": 200})
        for made in admin.create_topics([NewTopic(name, 2) for name in topics], request_timeout=180).values():
            assert not made.exception() or "already exists" in str(made.exception())  # a waiting producer made it
        self._producer = Producer(self.client)

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def send(self, topic, values, **options):
        for value in values:
            self._producer.produce(topic, value, **options)
        assert self._producer.flush(60) == 0

    def read(self, topic, enough):
        """From the beginning, until there is `enough`."""
        consumer, messages = Consumer(self.client | {"group.id": "reader", "enable.auto.commit": False}), []
        consumer.assign([TopicPartition(topic, partition, 0) for partition in range(2)])
        wait_until(lambda: messages.extend(consumer.consume(5000, 0.05)) or enough(messages), 120)
        consumer.close()
        return messages

    def committed(self, group, topic):
        consumer = Consumer(self.client | {"group.id": group})
        places = consumer.committed([TopicPartition(topic, partition) for partition in range(2)], 60)
        consumer.close()
        return sum(max(place.offset, 0) for place in places)
