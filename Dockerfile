# `make image` builds the same programs into an image with no Docker, and reproducibly.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
ARG VERSION=v0.1.0-dev
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    GOARCH=$TARGETARCH make build VERSION=$VERSION && rm -f bin/kubectl-*

FROM scratch
LABEL org.opencontainers.image.title=ebb \
      org.opencontainers.image.source=https://github.com/ebb-scheduler/ebb \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /src/bin/ /usr/local/bin/
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["kube-scheduler"]
