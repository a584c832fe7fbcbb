ARG BASE=debian:trixie-slim
FROM ${BASE}

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates curl g++ gh git less make nodejs npm openssh-client procps \
      python3 python3-aiohttp python3-pip python3-pydantic python3-tomlkit python3-venv \
      python3-yaml ripgrep tini tmux \
 && rm -rf /var/lib/apt/lists/*

# Docker gives a new volume the owner of its mount point in the image.
RUN useradd --uid 1000 --home-dir /data/home --no-create-home --shell /bin/bash genie \
 && install -d -o genie -g genie /data /data/home /data/home/.npm /data/home/.cache /data/workspace

# The adapters for tasks need a newer Node than Debian's.
RUN npm install --prefix /opt/genie @xterm/xterm@6.0.0 @xterm/addon-fit@0.11.0 node@24.24.0 \
 && pip install --no-cache-dir --no-deps --target /opt/genie agent-client-protocol==1.2.0 \
 && rm -rf /root/.npm

RUN python3 -m venv /opt/mcp-server-docker \
 && /opt/mcp-server-docker/bin/pip install --no-cache-dir mcp-server-docker==0.3.0 \
 && ln -s /opt/mcp-server-docker/bin/mcp-server-docker /usr/local/bin

ARG INSTALL_CLI
RUN sh -ec "${INSTALL_CLI:?}" && rm -rf /root/.npm

COPY . /opt/genie/runtime
RUN chmod -R a+rX /opt/genie/runtime \
 && python3 -m compileall -q /opt/genie/runtime \
 && install -m 755 /opt/genie/runtime/bin/genie /usr/local/bin/genie

LABEL genie-fleet.image=runtime
ENV LANG=C.UTF-8
USER genie
WORKDIR /data/workspace
EXPOSE 3000
ENTRYPOINT ["tini", "--"]
CMD ["genie", "serve"]
