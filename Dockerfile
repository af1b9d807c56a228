# Any image with glibc and a python3 of 3.11 or later that has venv. Name it by digest for a repeatable build.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY locks/ locks/
# The scheduler's environment gets no pip or build tools of its own.
RUN python3 -m venv /opt/tools \
    && python3 -m venv --without-pip /opt/gangsched \
    && /opt/tools/bin/pip install --require-hashes --only-binary=:all: -r locks/build.txt \
    && /opt/tools/bin/pip --python /opt/gangsched/bin/python install --require-hashes --only-binary=:all: -r locks/run.txt
COPY pyproject.toml README.md ./
COPY crds/ crds/
COPY gangsched/ gangsched/
# With no index, a lock that has fallen behind pyproject.toml fails the build.
RUN /opt/tools/bin/pip wheel --no-build-isolation --no-deps --wheel-dir dist . \
    && /opt/tools/bin/pip --python /opt/gangsched/bin/python install --no-index dist/*.whl

FROM ${BASE_IMAGE}
COPY --from=build /opt/gangsched /opt/gangsched
# Libraries ask for the user's name and home, and a UID need not have either.
ENV PATH=/opt/gangsched/bin:$PATH USER=gangsched HOME=/nonexistent PYTHONDONTWRITEBYTECODE=1
# A number, or the kubelet cannot verify runAsNonRoot.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["gangsched"]
CMD ["run", "--listen=:8080"]
