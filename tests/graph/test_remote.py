"""An existing server, behind TLS."""

import asyncio
import ssl
import subprocess
import threading

import pytest
from helpers import Command


@pytest.fixture
def tls(neo4j, tmp_path):
    """The port of a TLS front for the real server, and its certificate."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *names]
    subprocess.run(make, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def relay(reader, writer):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", int(neo4j.uri.rpartition(":")[2]))
        await asyncio.gather(pipe(reader, to_server), pipe(from_server, writer), return_exceptions=True)

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0, ssl=context))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield server.sockets[0].getsockname()[1], certificate
    loop.call_soon_threadsafe(loop.stop)


def test_import_over_tls(graph, neo4j, tls, tmp_path):
    (file := tmp_path / "a.csv").write_text("id,time,payer,payee,amount\n1,2026-01-01,a,b,5\n2,never,a,b,5\n")
    remote = {"NEO4J_URI": f"bolt+s://127.0.0.1:{tls[0]}", "NEO4J_PASSWORD": neo4j.password}
    trusting = remote | {"SSL_CERT_FILE": str(tls[1])}
    home = graph.home.path
    assert "not available" in Command(home, **remote)("import", file, code=1).stderr
    assert (
        "refused the log-in" in Command(home, **trusting | {"NEO4J_PASSWORD": "wrong"})("import", file, code=1).stderr
    )
    assert Command(home, **trusting).json("import", file, code=1)[0]["rejected"] == 1
    assert graph.one("RETURN COUNT { (:Transaction) }") == 1
    assert not (home / "neo4j" / "data").exists()
