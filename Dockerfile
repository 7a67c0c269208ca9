# docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION=v1.2.3 .

# Go cross-compiles, so neither architecture needs emulation.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/hetznerautoscaler/hetzner-autoscaler/internal/version.release=$VERSION" \
    -o /out/ ./cmd/hetzner-autoscaler

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /out/hetzner-autoscaler /
# Numeric, or the kubelet cannot check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/hetzner-autoscaler"]
