import asyncio
import json
import logging
import time

import grpc
import pytest
from certificates import issue

from ringfence.core.errors import RingfenceError
from ringfence.core.home import Home
from ringfence.core.logs import JsonLines
from ringfence.server.gate import Gate
from ringfence.server.keys import Keys
from ringfence.server.limits import Bucket, RateLimiter
from ringfence.server.tls import Listen


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('address = "0.0.0.0"', "give a certificate and a key"),
        ('address = ""', "length"),
        ('client_ca = "a.pem"', "both a certificate and a key"),
        ('certificate = "a.pem"\nkey = "b.key"', "the certificate's own"),
        ('certificate = "a.pem"\nkey = "a.key"\nclient_ca = "none.pem"', "no file"),
        ('certificate = "a.pem"\nkey = "open.key"', "chmod 600"),
    ],
)
def test_unsafe_or_broken_listening_is_refused(tmp_path, text, problem):
    for name in ("a", "b", "open"):
        issue(tmp_path, name)
    (tmp_path / "open.key").chmod(0o644)
    (home := Home(tmp_path)).settings.write_text(f"[listen]\n{text}")
    with pytest.raises(RingfenceError, match=problem):
        Listen.of(home).tls(home)


def test_a_rate_allows_a_seconds_burst_and_then_its_pace(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: now)
    now = 0
    bucket = Bucket(10)
    assert sum(bucket.take() for _ in range(50)) == 10
    now = 0.5
    assert sum(bucket.take() for _ in range(50)) == 5
    now = 100
    assert sum(bucket.take() for _ in range(50)) == 10


def test_an_old_key_ends_with_its_overlap(tmp_path):
    old = (keys := Keys(Home(tmp_path))).create("switch-1", "switch")
    new = keys.rotate("switch-1", 200_000)
    time.sleep(0.1)
    assert (keys.find(old), keys.find(new).role, len(keys.all())) == (None, "switch", 1)


def test_a_new_method_is_closed_a_stream_ends_with_its_key_and_a_fault_tells_nothing(tmp_path, caplog):
    keys = Keys(home := Home(tmp_path))
    admin, switch = ([("authorization", f"Bearer {keys.create(role, role)}")] for role in ("admin", "switch"))

    async def echo(requests, _):
        async for request in requests:
            yield request

    async def fail(request, _):
        raise KeyError(request)

    async def failure(call):
        with pytest.raises(grpc.RpcError) as raised:
            await call
        return raised.value

    async def main():
        gate = Gate(keys, RateLimiter(home), home.cards())
        methods = {
            "Echo": grpc.stream_stream_rpc_method_handler(echo),
            "Fail": grpc.unary_unary_rpc_method_handler(fail),
        }
        gate.add_registered_method_handlers("New", methods)
        server = grpc.aio.server(handlers=[gate])
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
            assert (
                await failure(channel.unary_unary("/New/Fail")(b"", metadata=switch))
            ).code().name == "PERMISSION_DENIED"
            fault = await failure(channel.unary_unary("/New/Fail")(b"Ann Smith", metadata=admin))
            line = json.loads(JsonLines("test").format(caplog.records[-1]))
            assert (fault.code().name, line["error"]) == ("INTERNAL", "KeyError")
            assert line["request_id"] in fault.details() and "Smith" not in f"{line} {fault.details()}"
            stream = channel.stream_stream("/New/Echo")(metadata=admin)
            await stream.write(b"1")
            assert await stream.read() == b"1"
            keys.revoke("admin")
            await stream.write(b"2")
            assert (await failure(stream.read())).code().name == "UNAUTHENTICATED"
        await server.stop(0)

    asyncio.run(main())


@pytest.mark.parametrize(
    "value",
    [
        "5555 5555 5555 4444",
        "'Ann O'Neil'",
        "ann@example.org",
        "DE89370400440532013000",
        "192.0.2.7",
        "rf_0123abcd",
        "44 7700 900123",
    ],
)
def test_what_an_error_quotes_is_masked_in_the_log(value):
    record = logging.makeLogRecord({"msg": "The home's graph at 127.0.0.1:7687 refused %s today", "args": (value,)})
    message = json.loads(JsonLines("test").format(record))["message"]
    assert (
        message.replace("*", "").removesuffix("4444 today").removesuffix(" today")
        == "The home's graph at 127.0.0.1:7687 refused "
    )
