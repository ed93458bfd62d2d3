# The image of every production process. See docs/deploy.md.
FROM python:3.11-slim-trixie AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY requirements.txt .
RUN python -m venv /opt/runyard && /opt/runyard/bin/pip install --no-deps -r requirements.txt
COPY . .
RUN /opt/runyard/bin/pip wheel --no-deps --wheel-dir dist . \
    && /opt/runyard/bin/pip install --no-deps dist/*.whl \
    && /opt/runyard/bin/pip check

FROM python:3.11-slim-trixie
RUN useradd --uid 10001 --no-create-home --home-dir /tmp --shell /usr/sbin/nologin runyard
COPY --from=build /opt/runyard /opt/runyard
# Nothing in the home needs keeping, and /tmp is the only folder that has to be writable.
ENV PATH=/opt/runyard/bin:$PATH RUNYARD_HOME=/tmp/runyard PYTHONUNBUFFERED=1
# A number, so that Kubernetes can tell that it is not root.
USER 10001
EXPOSE 8000
CMD ["runyard-server", "web", "--host", "0.0.0.0"]
