ARG PYTHON_IMAGE=python:3.12-slim-bookworm

FROM ${PYTHON_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/waybill/bin:$PATH
WORKDIR /source
# The dependencies come first, so that a change to the code does not install them again. The lock
# file only pins them: as a list of requirements it would bring the development tools too.
COPY pyproject.toml requirements.lock ./
RUN python -m venv /opt/waybill \
    && python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" >dependencies.txt \
    && pip install --constraint requirements.lock --requirement dependencies.txt
COPY README.md ./
COPY protos protos
COPY waybill waybill
COPY shared shared
COPY community_svc community_svc
COPY approval_svc approval_svc
COPY deploy/healthcheck.py /opt/waybill/
RUN pip install --no-deps . && chmod a+r /opt/waybill/*.py


FROM ${PYTHON_IMAGE} AS base
ENV PYTHONUNBUFFERED=1 PATH=/opt/waybill/bin:$PATH
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/waybill waybill
COPY --from=build /opt/waybill /opt/waybill
WORKDIR /var/lib/waybill


# The integration tests, with the installed package and none of its source.
FROM base AS tests
COPY --chown=waybill pyproject.toml requirements.lock README.md ./
RUN pip install --no-cache-dir --constraint requirements.lock \
    grpcio-testing hypothesis psutil pytest pytest-timeout
COPY --chown=waybill docs docs
COPY --chown=waybill tests tests
USER 10001:10001
CMD ["pytest", "tests/integration"]


FROM base AS runtime
USER 10001:10001
CMD ["waybill", "--help"]
