# Ringfence, Neo4j and Kafka on one machine. See docs/deploying.md.
name: ringfence

services:
  ringfence:
    build: { context: .., dockerfile: deploy/Dockerfile }
    image: ringfence
    init: true
    restart: unless-stopped
    stop_grace_period: 1m
    shm_size: 512m # Ray's object store
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      NEO4J_URI: bolt://neo4j:7687
      NEO4J_PASSWORD: ${NEO4J_PASSWORD:?put it in deploy/.env}
    ports:
      - ${RINGFENCE_PUBLISH:-127.0.0.1}:50051:50051
      - ${RINGFENCE_PUBLISH:-127.0.0.1}:8080:8080
    volumes:
      - ringfence:/data
      - ./settings.toml:/data/home/settings.toml:ro
    secrets: [certificate, key]
    depends_on:
      neo4j: { condition: service_healthy }

  neo4j:
    image: neo4j:2026.08.1-community
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?put it in deploy/.env}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_dbms_fleet__manager_enabled: "false"
      NEO4J_server_fleet__discovery_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_server_bolt_telemetry_enabled: "false"
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_internal_dbms_cypher__ip__blocklist: 0.0.0.0/0,::/0 # no LOAD CSV from any URL
      NEO4J_db_transaction_timeout: 120s
      NEO4J_db_checkpoint: VOLUME # logs are pruned only at a checkpoint
      NEO4J_server_memory_heap_max__size: 2g
      NEO4J_server_memory_pagecache_size: 1g
    ports: ["127.0.0.1:7687:7687"]
    volumes: ["neo4j:/data"]
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/7687"]
      interval: 5s
      start_period: 2m

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]

  topics:
    image: apache/kafka:4.4.0
    restart: on-failure
    depends_on: [kafka]
    entrypoint:
      - bash
      - -ec
      - >-
        for topic in payments sessions labels; do
        /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --create --if-not-exists --topic $$topic; done

volumes: { ringfence: {}, neo4j: {}, kafka: {} }

secrets:
  certificate: { file: tls/server.pem }
  key: { file: tls/server.key }
