"""What the service is measured beside: a bare gRPC echo, and the textbook design. Each prints its port.

python benchmarks/references.py echo | textbook HOME
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import uvloop

from ringfence.core.home import Home
from ringfence.graph.neo4j_server import running_neo4j
from ringfence.proto import ringfence_pb2 as pb

WIDTH, THREADS = 32, 4
WRITE = """
MERGE (payer:Account {accountNumber: $payer}) MERGE (payee:%s {%s: $payee})
CREATE (payer)-[:PERFORMS]->(t:Transaction {transactionId: $id, amount: $amount, date: datetime()})
CREATE (t)-[:BENEFITS_TO]->(payee) RETURN elementId(t)
"""
# In its favour, it takes any ten payments of a hub rather than the latest ten, which would need a sort.
TWO_HOPS = """
MATCH (t)-[:PERFORMS|BENEFITS_TO]-(party) WHERE elementId(t) = $node
CALL (party) { MATCH (party)-[:PERFORMS|BENEFITS_TO]-(one)-[:PERFORMS|BENEFITS_TO]-(near) RETURN one, near LIMIT 10 }
CALL (near) { MATCH (near)-[:PERFORMS|BENEFITS_TO]-(two)-[:PERFORMS|BENEFITS_TO]-(far) RETURN two, far LIMIT 3 }
RETURN id(party), id(near), id(far), one.amount, two.amount
"""


def _handlers(score: Any) -> list[Any]:
    methods = {"Score": grpc.unary_unary_rpc_method_handler(score)}
    return [grpc.method_handlers_generic_handler("ringfence.v1.Ringfence", methods)]


async def echo() -> None:
    async def score(request: bytes, _: Any) -> bytes:
        return b""

    server = grpc.aio.server(handlers=_handlers(score))
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(port, flush=True)
    await server.wait_for_termination()


def textbook(home: Home) -> None:
    """For each request: write to Neo4j, fetch two hops by Cypher, run PyG eagerly, then trees. Only speed counts."""
    import neo4j
    import torch
    from catboost import CatBoostClassifier
    from torch_geometric.nn import GraphSAGE

    address, random = running_neo4j(home), np.random.default_rng(0)
    login = address.username, address.password
    driver = neo4j.GraphDatabase.driver(
        address.uri, auth=login, telemetry_disabled=True, notifications_min_severity="OFF"
    )
    torch.set_num_threads(1)
    network = GraphSAGE(2, WIDTH, num_layers=2).eval()
    trees = CatBoostClassifier(iterations=300, depth=6, verbose=False, allow_writing_files=False)
    trees.fit(random.normal(size=(2000, WIDTH)), random.integers(2, size=2000))

    def score(request: bytes, _: Any) -> bytes:
        payment = pb.ScoreRequest.FromString(request).payment
        payee = ("Merchant", "merchantId") if payment.merchant else ("Account", "accountNumber")
        ends = {"payer": payment.payer or payment.payee, "payee": payment.merchant or payment.payee or payment.payer}
        with driver.session(database=address.database) as session:
            node = session.run(WRITE % payee, ends, id=payment.id, amount=float(payment.amount)).single()[0]
            paths = np.array(session.run(TWO_HOPS, node=node).values() or [[0] * 5], float)
        places = np.unique(paths[:, :3], return_inverse=True)[1].reshape(-1, 3)
        features = np.ones((places.max() + 1, 2), np.float32)
        features[places[:, 1:], 0] = np.log1p(paths[:, 3:])
        edges = torch.from_numpy(np.concatenate([places[:, [1, 0]], places[:, [2, 1]]]).T.copy())
        with torch.no_grad():
            embedded = network(torch.from_numpy(features), edges)[places[0, 0]].numpy()
        risk = trees.predict_proba(embedded, thread_count=1)[1]
        return pb.Decision(id=payment.id, score=100 * risk).SerializeToString()

    server = grpc.server(ThreadPoolExecutor(THREADS), _handlers(score))
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(echo()) if sys.argv[1] == "echo" else textbook(Home(Path(sys.argv[2])))
