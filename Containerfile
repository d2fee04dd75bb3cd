# Build with `make image`, or put the wheel in dist/ and use any builder. BASE is any Debian with Python 3.11 or later.
# The image does not stand on BASE: it gets from there only what lab/images/minimal_root.py picks.
ARG BASE=python:3.11-slim

FROM ${BASE} AS tools
# pci.ids has the names of PCI devices, BusyBox the shell's commands, and binutils is for `strip`.
RUN [ -e /usr/share/misc/pci.ids ] && command -v busybox && command -v strip || { \
      apt-get update && apt-get install --yes --no-install-recommends pci.ids busybox binutils; }
RUN python3 -m venv --without-pip /opt/devwarden && python3 -m venv /tmp/pip
ENV INSTALL="/tmp/pip/bin/pip --python /opt/devwarden/bin/python install --no-cache-dir --disable-pip-version-check --no-deps"

FROM tools AS dependencies
# The optional secrets carry a mirror's settings and CA into the build, and stay out of the image.
# `kubernetes` only reads kubeconfigs here, which needs none of its generated clients, nor pydantic's old API.
# The CEL library has its extensions built in too, and nothing has `rich` show source code or Markdown.
COPY requirements.txt lab/images/minimal_root.py /tmp/
RUN --mount=type=secret,id=pip-conf,target=/etc/pip.conf --mount=type=secret,id=pip-ca \
    $INSTALL --no-compile --only-binary :all: --requirement /tmp/requirements.txt && \
    cd /opt/devwarden/lib/python3*/site-packages && \
    rm -r kubernetes/aio kubernetes/client/api/[a-z]* kubernetes/client/models/[a-z]* \
      pydantic/v1 cel_expr_python/ext pygments markdown_it regex/tests && \
    find . -name '*.so' -exec strip --strip-unneeded {} + && \
    /opt/devwarden/bin/python -I /tmp/minimal_root.py /minimal && rm -r /opt/devwarden

# A stage of its own, so that a change to the code rebuilds nothing else. pip byte-compiles it, and its source stays.
FROM tools AS code
COPY dist/devwarden-*.whl /tmp/
RUN $INSTALL --no-index /tmp/*.whl

FROM scratch
COPY --from=dependencies /minimal /
ENV PATH=/opt/devwarden/bin:/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8 PYTHONUNBUFFERED=1
# glibc would keep a heap for each thread, each as large as it has ever been.
ENV MALLOC_ARENA_MAX=2
# Nor need a process keep the column of each instruction, for the carets of a traceback.
ENV PYTHONNODEBUGRANGES=1
# If a library is missing, or `strip` has damaged one, the build fails and not a pod.
RUN python -c 'import ctypes, sys; list(map(ctypes.CDLL, sys.argv[1:]))' $(find /opt /usr -name '*.so')
COPY --from=code /opt/devwarden /opt/devwarden
USER 65532:65532
ENTRYPOINT ["devwarden"]
CMD ["--help"]
