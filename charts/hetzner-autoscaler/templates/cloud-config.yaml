apiVersion: v1
kind: ConfigMap
{{ include "hetzner-autoscaler.metadata" (dict "root" . "suffix" "-grpc") }}
data:
  # A deletion is sent inside its call, and may wait for the request budget.
  cloud-config.yaml: |
    address: {{ include "hetzner-autoscaler.grpcAddress" . }}
    grpc_timeout: 30s
