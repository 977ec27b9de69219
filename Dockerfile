# docker build --target relay --tag relay-node:relay .   a relay alone
# docker build --target node --tag relay-node:node .     a node, with all five built-in harnesses

FROM python:3.13-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml README.md ./
COPY protocol/relay_protocol protocol/relay_protocol
COPY relay_node relay_node
RUN python -m venv --without-pip /opt/relay-node \
    && python -m pip --python /opt/relay-node/bin/python install --no-cache-dir ".[nats]"

# The versions that the tests run against.
FROM node:24-bookworm-slim AS harnesses
WORKDIR /opt/harnesses
COPY tests/harness-clis/package.json ./
RUN npm install --no-package-lock --no-audit --no-fund

FROM python:3.13-slim-bookworm AS base
RUN groupadd --gid 10001 relay \
    && useradd --uid 10001 --gid 10001 --create-home --shell /bin/bash relay
COPY --from=build /opt/relay-node /opt/relay-node
ENV HOME=/home/relay LANG=C.UTF-8
WORKDIR /home/relay

# It stores nothing, so it has no volume.
FROM base AS relay
ENV PATH=/opt/relay-node/bin:$PATH
USER 10001:10001
EXPOSE 7718
# On the metrics port, which speaks plain http whether or not the relay does.
HEALTHCHECK --interval=15s --timeout=5s --start-period=15s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9718); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["relay-node", "relay", "--host", "0.0.0.0", "--port", "7718", "--metrics-port", "9718"]

FROM base AS node
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates curl git openssh-client procps ripgrep tini tmux \
    && rm -rf /var/lib/apt/lists/*
COPY --from=harnesses /usr/local/bin/node /usr/local/bin/node
COPY --from=harnesses /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm
COPY --from=harnesses /opt/harnesses /opt/harnesses
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && ln -s ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx
# Last on the PATH, so that an agent's `python` is the system's and not the node's own.
ENV PATH=$PATH:/opt/harnesses/node_modules/.bin:/opt/relay-node/bin DISABLE_AUTOUPDATER=1
USER 10001:10001
# The node's keys and roster, the harnesses' logins and conversations, and the projects.
VOLUME /home/relay
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s CMD ["relay-node", "call", "node.describe"]
# tini reaps what the agents' commands leave behind.
ENTRYPOINT ["tini", "--", "relay-node", "up"]
