# docker buildx build --platform linux/amd64,linux/arm64 --tag IMAGE --push .
ARG GO_IMAGE=golang:1.26-trixie
ARG BASE_IMAGE=debian:trixie-slim

# The compiler runs on the builder's own architecture, whatever the target.
FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
COPY pkg pkg
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /nfs-provisioner ./cmd/nfs-provisioner

FROM $BASE_IMAGE
# The script explains both.
ARG GANESHA_SUITE=sid
ARG DEBIAN_SNAPSHOT=
COPY deploy/image/install-ganesha.sh /tmp/
RUN sh /tmp/install-ganesha.sh && rm /tmp/install-ganesha.sh
COPY LICENSE /usr/share/doc/nfs-provisioner/
COPY --from=build /nfs-provisioner /usr/local/bin/
EXPOSE 2049 8080
ENTRYPOINT ["/usr/local/bin/nfs-provisioner"]
