version: 2
project_name: hetzner-autoscaler

builds:
  - main: ./cmd/hetzner-autoscaler
    env: [CGO_ENABLED=0]
    goos: [linux]
    goarch: [amd64, arm64]
    flags: [-trimpath, -tags=grpcnotrace]
    # With its v, the version reads as it does after `go install`.
    ldflags:
      - -s -w -X github.com/hetznerautoscaler/hetzner-autoscaler/internal/version.release=v{{ .Version }}
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]

checksum:
  name_template: checksums.txt

release:
  github: {owner: hetznerautoscaler, name: hetzner-autoscaler}
  draft: true
