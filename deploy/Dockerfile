# From the root of a clone: docker build -f deploy/Dockerfile -t monitor .
FROM python:3.11-slim AS build
# Extras of the package, and further packages such as a warehouse's SQLAlchemy dialect.
ARG EXTRAS=postgresql
ARG PACKAGES=
WORKDIR /source
COPY pyproject.toml README.md ./
COPY migrations migrations
COPY monitor monitor
COPY templates templates
RUN python -m venv /opt/monitor && /opt/monitor/bin/pip install --no-cache-dir ".[${EXTRAS}]" ${PACKAGES}

FROM python:3.11-slim
COPY --from=build /opt/monitor /opt/monitor
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data monitor && install -d -o monitor -g monitor /data
ENV PATH=/opt/monitor/bin:$PATH
# Only /data and /tmp are written to. Mount the config's folder at /data/config.
WORKDIR /data
# As a number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 8080
HEALTHCHECK --interval=1m --start-period=1m CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080, timeout=20); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["monitor"]
CMD ["serve", "-c", "config/monitor.yaml", "--host", "0.0.0.0"]
