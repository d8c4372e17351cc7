# From the repository's root: docker build -f deploy/Dockerfile -t ringfence .
FROM mambaorg/micromamba:2-debian12-slim AS build
USER root
WORKDIR /source
COPY environment.yml .
RUN micromamba env create -q -y -p /opt/ringfence -f environment.yml
COPY . .
RUN /opt/ringfence/bin/python -m pip install --no-cache-dir -c constraints.txt .

# Neo4j is GPL, and is not in the image. With no NEO4J_URI it is fetched into the cache at the first start.
FROM debian:12-slim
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
