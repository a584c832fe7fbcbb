ARG BASE=debian:trixie-slim
FROM ${BASE}

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates curl file g++ gh git git-lfs jq less make nano openssh-client \
      openssh-server pkgconf procps python-is-python3 python3 python3-aiohttp python3-dev \
      python3-pip python3-pydantic python3-tomlkit python3-venv python3-yaml ripgrep rsync \
      tini tmux unzip vim-tiny wget xz-utils zip \
 && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_*

# Docker gives a new volume the owner of its mount point in the image.
# The empty password lets `genie sshd` admit whoever has passed the runtime's own check.
RUN useradd --uid 1000 --home-dir /data/home --no-create-home --shell /bin/bash genie \
 && sed -i 's/^genie:x:/genie::/' /etc/passwd \
 && install -d -o genie -g genie /data /data/home /data/home/.npm /data/home/.cache /data/workspace

# Debian's Node is past its end of life, and is only used to fetch a current one.
# The adapters for tasks keep their own link to it, whichever Node a custom image adds.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends nodejs npm \
 && npm install --prefix /opt/genie @xterm/xterm@6.0.0 @xterm/addon-fit@0.11.0 node@24.24.0 \
 && npm install --global --prefix /usr/local npm@11.21.3 corepack@0.36.0 \
 && ln /opt/genie/node_modules/node/bin/node /usr/local/bin/node \
 && apt-get purge -y --auto-remove nodejs npm \
 && rm -rf /var/lib/apt/lists/* /root/.npm

# The runtime is isolated from ~/.local, so pip may install there.
RUN printf '[global]\nbreak-system-packages = true\n' >>/etc/pip.conf \
 && pip install --no-cache-dir uv==0.14.0 \
 && pip install --no-cache-dir --no-deps --target /opt/genie agent-client-protocol==1.2.0

RUN python3 -m venv /opt/mcp-server-docker \
 && /opt/mcp-server-docker/bin/pip install --no-cache-dir mcp-server-docker==0.3.0 \
 && ln -s /opt/mcp-server-docker/bin/mcp-server-docker /usr/local/bin

# For the Marquee's gateway. Its presets for allow-lists are where npm and pip themselves turn to.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends netcat-openbsd squid \
 && rm -rf /var/lib/apt/lists/* \
 && pip install --no-cache-dir --target /opt/gateway genai-prices==0.4.2 \
 && mkdir /opt/gateway/presets \
 && npm config get registry >/opt/gateway/presets/npm \
 && python3 -c 'from pip._internal.models.index import PyPI as i; print(i.url, "//" + i.file_storage_domain)' \
      >/opt/gateway/presets/pypi

ARG INSTALL_CLI
RUN sh -ec "${INSTALL_CLI:?}" && rm -rf /root/.npm

COPY . /opt/genie/runtime
RUN cd /opt/genie/runtime \
 && chmod -R a+rX . \
 && python3 -m compileall -q . \
 && install -m 755 bin/genie /usr/local/bin/genie \
 && install -m 644 etc/npmrc /usr/local/lib/node_modules/npm/npmrc \
 && install -m 644 etc/profile.sh /etc/profile.d/genie.sh \
 && echo 'Include /tmp/genie/ssh_config' >/etc/ssh/ssh_config.d/genie.conf

# The second label says that it can run the gateway, and that a Genie of it can reach one.
LABEL genie-fleet.image=runtime genie-fleet.gateway=1
# The host reads GENIE_PORT to route the Genie. An image without it is reached on port 3000.
ENV LANG=C.UTF-8 GENIE_PORT=39000 GENIE_NPM_PREFIX=/usr/local
USER genie
# Not the workspace: Docker would make a missing one for root, and start nothing in a broken one.
WORKDIR /
ENTRYPOINT ["tini", "--"]
CMD ["genie", "serve"]
