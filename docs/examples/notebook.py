"""A library query into a data frame, through the official driver and through py2neo.

Needs `pip install 'ringfence[notebooks]'`, and NEO4J_URI and NEO4J_PASSWORD from `ringfence neo4j info`.
"""

import os

import neo4j
import py2neo

from ringfence.cases.library import library

uri, login = os.environ["NEO4J_URI"], (os.environ.get("NEO4J_USERNAME", "neo4j"), os.environ["NEO4J_PASSWORD"])
query = library()["rings"]
parameters = query.arguments({"risk": 0})  # fills in the defaults

with neo4j.GraphDatabase.driver(uri, auth=login) as driver:
    by_driver = driver.execute_query(query.cypher, parameters, result_transformer_=neo4j.Result.to_df)

by_py2neo = py2neo.Graph(uri, auth=login).run(query.cypher, parameters).to_data_frame()

print(by_driver.drop(columns="graph"))
