# From the repository's root:  docker build -f deploy/Dockerfile -t iselwatch .
FROM python:3.11-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/iselwatch && /opt/iselwatch/bin/pip install --no-cache-dir /source

FROM python:3.11-slim-bookworm
# The llc builds that workers can offer besides `builtin` and `bundled`. The API needs none.
ARG LLVM="llvm-19 llvm-22"
# To run the code that they make.
ARG EXECUTION="qemu-user lld-19 binutils-powerpc64-linux-gnu"
RUN apt-get update \
    && apt-get install -y --no-install-recommends tini libseccomp2 ${LLVM} ${EXECUTION} \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home iselwatch
COPY --from=build /opt/iselwatch /opt/iselwatch
ENV PATH=/opt/iselwatch/bin:$PATH
USER 10001
WORKDIR /home/iselwatch
EXPOSE 8470
ENTRYPOINT ["tini", "--", "iselwatch"]
CMD ["serve", "--host", "0.0.0.0"]
