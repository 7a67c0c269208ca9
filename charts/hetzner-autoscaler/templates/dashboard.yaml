{{- if .Values.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
{{ include "hetzner-autoscaler.metadata" (dict "root" . "suffix" "-dashboard" "labels" .Values.dashboard.labels) }}
data:
  hetzner-autoscaler.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
