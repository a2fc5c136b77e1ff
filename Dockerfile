# The memwell server, with both models inside. See docs/production.md.
FROM python:3.11-slim AS build
WORKDIR /src
COPY shared/integrations-common shared/integrations-common
COPY packages/memwell packages/memwell
RUN python -m venv /opt/memwell \
    && /opt/memwell/bin/pip install --no-cache-dir ./shared/integrations-common './packages/memwell[server,postgres,mcp]'
# `--build-arg MODELS=--english` leaves out the multilingual model.
ARG MODELS=
RUN /opt/memwell/bin/memwell models --to /opt/memwell/models $MODELS

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --home-dir /data --no-create-home memwell \
    && install -d -m 700 -o memwell -g memwell /data
COPY --from=build /opt/memwell /opt/memwell
ENV PATH=/opt/memwell/bin:$PATH MEMWELL_MODEL_DIR=/opt/memwell/models MEMWELL_HOME=/data
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8420
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8420); c.request('GET', '/ready'); exit(c.getresponse().status != 200)"]
CMD ["memwell", "serve", "--host", "0.0.0.0"]
