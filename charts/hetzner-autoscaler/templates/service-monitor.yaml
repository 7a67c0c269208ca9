{{- if .Values.serviceMonitor.enabled -}}
apiVersion: v1
kind: Service
{{ include "hetzner-autoscaler.metadata" (dict "root" .) }}
spec:
  clusterIP: None
  selector: {{- include "hetzner-autoscaler.selector" . | nindent 4 }}
  # By number: not every Kubernetes version finds a sidecar's port by its name.
  ports:
    - {name: provider, port: 8087}
    - {name: autoscaler, port: 8085}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "hetzner-autoscaler.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "hetzner-autoscaler.selector" . | nindent 6 }}
  endpoints:
    - {port: provider, interval: {{ quote .Values.serviceMonitor.interval }}}
    - {port: autoscaler, interval: {{ quote .Values.serviceMonitor.interval }}}
{{- end }}
