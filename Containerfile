# Build with `make image`, or put the wheel in dist/ and use any builder. BASE is any Debian with Python 3.11 or later.
ARG BASE=python:3.11-slim
FROM ${BASE}

# Names for PCI devices.
RUN [ -e /usr/share/misc/pci.ids ] || { \
      apt-get update && apt-get install --yes --no-install-recommends pci.ids && rm -rf /var/lib/apt/lists/*; }

# pip comes and goes within each step.
ARG INSTALL="/tmp/pip/bin/pip --python /opt/devwarden/bin/python install --no-cache-dir --disable-pip-version-check --no-deps"

# The optional secrets carry a mirror's settings and CA into the build, and stay out of the image.
# `kubernetes` only reads kubeconfigs here, which needs none of its generated clients, nor pydantic's old API.
# The CEL library has its extensions built in too, and nothing has `rich` show source code or Markdown.
# The parts run on a read-only root, so byte-compile here.
COPY requirements.txt /usr/share/devwarden/requirements.txt
RUN --mount=type=secret,id=pip-conf,target=/etc/pip.conf --mount=type=secret,id=pip-ca \
    python3 -m venv --without-pip /opt/devwarden && python3 -m venv /tmp/pip && \
    $INSTALL --no-compile --only-binary :all: --requirement /usr/share/devwarden/requirements.txt && \
    cd /opt/devwarden/lib/python3*/site-packages && \
    rm -r /tmp/pip kubernetes/aio kubernetes/client/api/[a-z]* kubernetes/client/models/[a-z]* \
      pydantic/v1 cel_expr_python/ext pygments markdown_it && \
    python3 -m compileall -q -j 0 .

ENV PATH=/opt/devwarden/bin:/usr/local/bin:/usr/bin:/bin PYTHONUNBUFFERED=1
# glibc would keep a heap for each thread, each as large as it has ever been.
ENV MALLOC_ARENA_MAX=2
ENTRYPOINT ["devwarden"]
CMD ["--help"]

# Last, so that a change to the code rebuilds nothing else.
COPY dist/devwarden-*.whl /usr/share/devwarden/
RUN python3 -m venv /tmp/pip && $INSTALL --no-index /usr/share/devwarden/*.whl && rm -r /tmp/pip
USER 65532:65532
