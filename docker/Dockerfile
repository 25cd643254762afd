# From the top of the repository: docker build -f docker/Dockerfile -t peerd .

# Any Debian image with Python 3.11 or later and its venv module.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
ARG EXTRAS=excel,metrics
# Set this to docker/wheels to install from the wheels there, with no compiler and no network.
ARG WHEELS=
COPY . /source
RUN cd /source \
    && python3 -m venv /opt/peerd \
    && if [ -n "$WHEELS" ]; then \
        /opt/peerd/bin/pip install --no-cache-dir --no-index --find-links "$WHEELS" "peerd[$EXTRAS]"; \
    else \
        apt-get update && apt-get install --yes --no-install-recommends g++ python3-dev \
        && /opt/peerd/bin/pip install --no-cache-dir ".[$EXTRAS]"; \
    fi \
    && /opt/peerd/bin/pip uninstall --yes pip setuptools \
    && cd /opt/peerd/lib/python*/site-packages \
    && rm -rf pyarrow/include pyarrow/src pyarrow/tests numpy/*/tests

FROM ${BASE}
COPY --from=build /opt/peerd /opt/peerd
RUN useradd --uid 10001 --user-group --no-log-init --home-dir /site peerd && install -d -o peerd -g peerd -m 700 /site
ENV PATH=/opt/peerd/bin:$PATH PEERD_HOME=/site
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
VOLUME /site
EXPOSE 7400
HEALTHCHECK --interval=15s --timeout=15s --start-period=30s CMD ["peerd", "health"]
ENTRYPOINT ["peerd"]
CMD ["serve"]
