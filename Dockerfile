# Both stages are one release of Debian, since the binary needs the glibc that it was built on.
FROM rust:1.95-bookworm AS build
WORKDIR /build
COPY . .
RUN cargo build --release --locked

FROM python:3.13-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 rappmcp \
    && useradd --uid 10001 --gid 10001 --no-log-init --home-dir /var/lib/rappmcp rappmcp \
    && install -d -o 10001 -g 10001 -m 700 /var/lib/rappmcp /srv
COPY --from=build /build/target/release/rappmcp /usr/local/bin/rappmcp

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV HOME=/var/lib/rappmcp \
    RAPPMCP_DATA_DIR=/var/lib/rappmcp/data \
    RAPPMCP_CONFIG=/etc/rappmcp/rappmcp.toml
# The gateway itself writes nowhere else.
VOLUME /var/lib/rappmcp
WORKDIR /srv
EXPOSE 8080

# Unlike urllib, http.client pays no heed to HTTP_PROXY.
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s \
    CMD ["python3", "-I", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080, timeout=4); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]

ENTRYPOINT ["rappmcp"]
CMD ["serve", "--http", "0.0.0.0:8080"]
