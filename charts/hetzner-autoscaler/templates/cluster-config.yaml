{{- $nodeConfigs := dict }}
{{- range $name, $pool := .Values.pools }}
{{- $_ := set $nodeConfigs $name (omit $pool "min" "max" "serverType" "location") }}
{{- end }}
{{- $config := set (deepCopy .Values.clusterConfig) "nodeConfigs" $nodeConfigs -}}
# A Secret, because user data holds join tokens.
apiVersion: v1
kind: Secret
{{ include "hetzner-autoscaler.metadata" (dict "root" . "suffix" "-config") }}
data:
  cluster-config.json: {{ toPrettyJson $config | b64enc }}
