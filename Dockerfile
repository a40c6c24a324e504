# mull, for Compose and as a worker's guest. `make image` builds it, with a Linux build of mull as its context.
# The base is the sandbox's usual image, so that a job finds the same programs on a worker.
ARG BASE=buildpack-deps:stable-scm
FROM ${BASE}

# Docker looks for the sandbox's guest on the host, under this path. It must not find another mull there.
COPY mull /opt/mull-image/mull
RUN ln -s /opt/mull-image/mull /usr/local/bin/mull \
 && mkdir -m 1777 /desk /mind \
 && (getent passwd 1000 >/dev/null || useradd --uid 1000 --shell /bin/bash agent)

ENTRYPOINT ["mull"]
CMD ["run", "--quiet"]
