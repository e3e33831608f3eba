# Targets: api (no torch), worker, and serve (the default: both, with a private Redis).
FROM python:3.14-slim AS base

FROM base AS api-packages
RUN python -m venv /opt/dodgeburn
ENV PATH=/opt/dodgeburn/bin:$PATH
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/root/.cache/pip \
    python scripts/api-requirements.py > /tmp/api.txt \
    && pip install --constraint requirements.lock --requirement /tmp/api.txt \
    && pip install --no-deps .

FROM api-packages AS worker-packages
# https://pypi.org/simple has the CUDA build, which is some gigabytes larger.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN --mount=type=cache,target=/root/.cache/pip \
    pip install --constraint requirements.lock --no-deps --index-url "$TORCH_INDEX" torch \
    && pip install --constraint requirements.lock .

FROM base AS runtime
RUN useradd --uid 10001 --create-home dodgeburn && install -d -o dodgeburn -m 700 /data
ENV PATH=/opt/dodgeburn/bin:$PATH DODGEBURN_DATA_DIR=/data DODGEBURN_HOST=0.0.0.0
VOLUME /data
ENTRYPOINT ["dodgeburn"]

FROM runtime AS api
COPY --from=api-packages /opt/dodgeburn /opt/dodgeburn
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=15s --start-period=15s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/health')"]
CMD ["api"]

FROM runtime AS worker
COPY --from=worker-packages /opt/dodgeburn /opt/dodgeburn
# Torch would have Triton build some CUDA kernels, which takes a C compiler. Its own serve as well.
ENV TORCH_DISABLE_NATIVE_JIT=1
USER 10001
HEALTHCHECK --interval=30s --start-period=120s CMD ["python", "-m", "worker.health"]
CMD ["worker"]

FROM worker AS serve
USER root
RUN apt-get update \
    && apt-get install --yes --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/*
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=15s --start-period=120s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/ready')"]
CMD ["serve"]
