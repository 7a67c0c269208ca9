version: "2"

run:
  build-tags: [e2e, deploy]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - lll
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    # Imports run down. Where an allowed and a denied prefix both match, the longer one counts.
    depguard:
      rules:
        values:
          list-mode: lax
          files:
            - "**/internal/fleet/**"
            - "**/internal/policy/**"
            - "**/internal/contract/**"
            - "**/internal/hetznerapi/pricing/**"
            - "**/internal/kubeview/*.go"
            - "**/internal/config/*.go"
            - "!$test"
          allow:
            - github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi/pricing
          deny:
            - pkg: github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi
              desc: state and rules send no request
            - pkg: github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/
              desc: state and rules send no request
            - pkg: k8s.io/client-go
              desc: state and rules send no request
            - pkg: net/http
              desc: state and rules send no request
        below-policies:
          list-mode: lax
          files:
            - "**/internal/fleet/**"
            - "**/internal/controller/**"
            - "**/internal/config/**"
            - "**/internal/contract/**"
            - "**/internal/hetznerapi/**"
            - "**/internal/kubeview/**"
            - "!$test"
          deny:
            - pkg: github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy
              desc: the manager hands a policy, or its wishes, down
        below-controllers:
          list-mode: lax
          files:
            - "**/internal/fleet/**"
            - "**/internal/policy/**"
            - "**/internal/config/**"
            - "**/internal/contract/**"
            - "**/internal/hetznerapi/**"
            - "**/internal/kubeview/**"
            - "**/internal/report/**"
            - "!$test"
          deny:
            - pkg: github.com/hetznerautoscaler/hetzner-autoscaler/internal/controller
              desc: only the manager and the commands start writes
        below-reports:
          list-mode: lax
          files:
            - "**/internal/fleet/**"
            - "**/internal/policy/**"
            - "**/internal/controller/**"
            - "**/internal/config/**"
            - "**/internal/contract/**"
            - "**/internal/hetznerapi/**"
            - "**/internal/kubeview/**"
            - "**/internal/report/metrics/**"
            - "!$test"
          allow:
            - github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/vitals
          deny:
            - pkg: github.com/hetznerautoscaler/hetzner-autoscaler/internal/report
              desc: reports read the rest, and nothing reads a report
        compiled-in:
          list-mode: lax
          files:
            - "**/*.go"
            - "!**/cmd/**"
            - "!**/test/**"
            - "!**/internal/sidecar/**"
            - "!**/internal/command/**"
            - "!$test"
          deny:
            - pkg: github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar
              desc: cluster-autoscaler registers the same protobuf names
            - pkg: github.com/hetznerautoscaler/hetzner-autoscaler/internal/command
              desc: a command is no part of the provider
            - pkg: github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator
              desc: the simulator is no part of the provider
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 25
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [lll] # A struct tag cannot be wrapped.
        source: 'jsonschema:"'

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/hetznerautoscaler/hetzner-autoscaler]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
