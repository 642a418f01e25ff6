FROM python:3.11-trixie AS build

RUN python -m venv /opt/afterwit
ENV PATH=/opt/afterwit/bin:$PATH AFTERWIT_CACHE=/var/cache/afterwit
COPY . /source
RUN pip install --no-cache-dir "/source[otel]"
RUN python /source/deploy/fill_cache.py && chmod -R a+rX /var/cache/afterwit

FROM python:3.11-slim-trixie

RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin afterwit
COPY --from=build /opt/afterwit /opt/afterwit
COPY --from=build /var/cache/afterwit /var/cache/afterwit
ENV PATH=/opt/afterwit/bin:$PATH AFTERWIT_CACHE=/var/cache/afterwit AFTERWIT_HOME=/tmp/afterwit
USER 10001:10001
EXPOSE 8080
ENTRYPOINT ["afterwit"]
CMD ["--help"]
