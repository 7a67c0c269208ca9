{{- $given := list }}
{{- range $key, $_ := .Values.clusterConfig }}
{{- $given = append $given (print "clusterConfig." $key) }}
{{- end }}
{{- range $name, $pool := .Values.pools }}
{{- if gt (int $pool.min) (int $pool.max) }}
{{- fail (printf "pools.%s: min %d is above max %d; lower min or raise max" $name (int $pool.min) (int $pool.max)) }}
{{- end }}
{{- $replaces := or ($pool.replace).when (ne (($pool.replace).maxAge | default "0") "0") }}
{{- if and $replaces (not (include "hetzner-autoscaler.watching" $)) }}
{{- fail (printf "pools.%s.replace needs the view of the cluster; set provider.watchCluster, and leave --kubeconfig and --kubernetes out of autoscaler.extraArgs, or remove replace" $name) }}
{{- end }}
{{- range $key, $_ := omit $pool "min" "max" "serverType" "location" }}
{{- $given = append $given (printf "pools.%s.%s" $name $key) }}
{{- end }}
{{- end }}
{{- if not (include "hetzner-autoscaler.existingConfig" .) }}
{{- $config := set (deepCopy .Values.clusterConfig) "nodeConfigs" .Values.pools -}}
# A Secret, because user data holds join tokens.
apiVersion: v1
kind: Secret
{{ include "hetzner-autoscaler.metadata" (dict "root" . "suffix" "-config") }}
data:
  cluster-config.json: {{ toPrettyJson $config | b64enc }}
{{- else if $given }}
{{- fail (printf "clusterConfigSecret holds the whole cluster config, so these would be ignored; move them into it: %s" (join ", " $given)) }}
{{- end }}
