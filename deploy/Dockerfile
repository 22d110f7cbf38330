# From the top of the checkout: docker build --file deploy/Dockerfile --tag streamproc:0.1.0 .

FROM python:3.15-slim-trixie AS base
# Compiled kernels are cached for one CPU model. "generic" makes those of the build serve on any host.
ENV PATH=/opt/streamproc/bin:$PATH \
    NUMBA_CPU_NAME=generic \
    NUMBA_CACHE_DIR=/tmp/kernels \
    MPLCONFIGDIR=/tmp/matplotlib \
    PYTHONUNBUFFERED=1

FROM base AS build
RUN pip install --no-cache-dir uv
COPY . /src
RUN uv venv /opt/streamproc \
    && uv pip install --python /opt/streamproc --no-cache --compile-bytecode --constraint /src/requirements.lock /src
RUN NUMBA_CACHE_DIR=/opt/streamproc/kernels sh /src/deploy/compile-kernels.sh

FROM base
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/streamproc streamproc
COPY --from=build /opt/streamproc /opt/streamproc
COPY deploy/entrypoint.sh /opt/streamproc/entrypoint.sh
USER 10001:10001
WORKDIR /var/lib/streamproc
# Off loopback, the service refuses to start without a token.
ENV STREAMPROC_HOST=0.0.0.0 \
    STREAMPROC_STATE_DIR=/var/lib/streamproc/state
EXPOSE 6066
HEALTHCHECK --interval=10s --timeout=5s --start-period=2m \
    CMD ["python", "-c", "import os, urllib.request; urllib.request.urlopen('http://127.0.0.1:%s/readyz' % os.getenv('STREAMPROC_PORT', 6066))"]
ENTRYPOINT ["sh", "/opt/streamproc/entrypoint.sh"]
CMD ["serve"]
