# From the repository's root: docker build -f deploy/Dockerfile -t ringfence .
FROM python:3.14-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/ringfence && /opt/ringfence/bin/python -m pip install --no-cache-dir -c constraints.txt .

# Neo4j and Java are not in the image, so it needs NEO4J_URI.
FROM python:3.14-slim
COPY --from=build /opt/ringfence /opt/ringfence
# Without the last file, Ray queries cloud metadata addresses.
RUN useradd --uid 10001 --create-home ringfence \
    && install -d -m 700 -o ringfence -g ringfence /data /data/home \
    && echo '{}' > /home/ringfence/ray_bootstrap_config.yaml
ENV PATH=/opt/ringfence/bin:$PATH \
    HOME=/home/ringfence \
    RINGFENCE_HOME=/data/home \
    XDG_CACHE_HOME=/data/cache \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=nowhere
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 50051 8080
HEALTHCHECK --start-period=5m --timeout=15s CMD ["ringfence", "status"]
ENTRYPOINT ["ringfence"]
CMD ["serve"]
