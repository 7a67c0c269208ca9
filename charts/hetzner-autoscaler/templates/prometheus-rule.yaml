{{- if .Values.prometheusRule.enabled -}}
{{- $file := .Files.Get "files/alerts.yaml" | fromYaml -}}
{{- $disabled := .Values.prometheusRule.disabledAlerts | default list -}}
{{- $names := list -}}
{{- range $group := $file.groups -}}
{{- $kept := list -}}
{{- range $group.rules -}}
{{- $names = append $names .alert -}}
{{- if not (has .alert $disabled) }}{{ $kept = append $kept . }}{{ end -}}
{{- end -}}
{{- $_ := set $group "rules" $kept -}}
{{- end -}}
{{- range $disabled -}}
{{- if not (has . $names) -}}
{{- fail (printf "prometheusRule.disabledAlerts: no alert %q; the chart has %s" . (join ", " $names)) -}}
{{- end -}}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "hetzner-autoscaler.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec: {{- toYaml $file | nindent 2 }}
{{- end }}
