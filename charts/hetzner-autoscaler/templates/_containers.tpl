{{- define "hetzner-autoscaler.provider" -}}
name: provider
image: {{ required "provider.image is required: no image is published, so push your own with make image" .Values.provider.image | include "hetzner-autoscaler.literal" }}
# A native sidecar: it is ready before the autoscaler starts, and stops after it.
restartPolicy: Always
args:
  - serve
  # Only this Pod can reach its loopback.
  - --insecure
  - --address={{ include "hetzner-autoscaler.grpcAddress" . }}
  - --metrics-address=:8087
  - --v={{ int .Values.provider.verbosity }}
  {{- range include "hetzner-autoscaler.viewFlags" . | fromJsonArray }}
  - {{ . }}
  {{- end }}
  {{- if include "hetzner-autoscaler.usesOurExpander" . }}
  - --expander-address={{ include "hetzner-autoscaler.expanderAddress" . }}
  - --expander-cert-dir=/etc/expander
  {{- if (.Values.expander).cheapest }}
  - --expander-cheapest
  {{- end }}
  {{- end }}
  {{- if include "hetzner-autoscaler.poolsAreFlags" . }}
  {{- range $name, $pool := .Values.pools }}
  - {{ printf "--nodes=%d:%d:%s:%s:%s" (int $pool.min) (int $pool.max) $pool.serverType $pool.location $name | quote }}
  {{- end }}
  {{- end }}
env:
  {{- $hcloud := .Values.hcloud }}
  {{- $env := list }}
  {{- range $name, $value := dict
    "HCLOUD_TOKEN_FILE" "/etc/hetzner-autoscaler/token/token"
    "HCLOUD_CLUSTER_CONFIG_FILE" (print "/etc/hetzner-autoscaler/config/" (include "hetzner-autoscaler.configKey" .))
    "HCLOUD_ENDPOINT" $hcloud.endpoint
    "HCLOUD_CLUSTER_NAME" $hcloud.clusterName
    "HCLOUD_FIREWALL" $hcloud.firewall
    "HCLOUD_NETWORK" $hcloud.network
    "HCLOUD_SSH_KEY" $hcloud.sshKey
    "HCLOUD_IMAGE" $hcloud.image
    "HCLOUD_PUBLIC_IPV4" $hcloud.publicIPv4
    "HCLOUD_PUBLIC_IPV6" $hcloud.publicIPv6
    "HCLOUD_SERVER_CREATION_TIMEOUT" $hcloud.serverCreationTimeout
    "HCLOUD_STRICT" $hcloud.strict
  }}
  {{- if or $value (kindIs "bool" $value) }}
  {{- $env = append $env (dict "name" $name "value" $value) }}
  {{- end }}
  {{- end }}
  {{- concat $env .Values.provider.extraEnv | include "hetzner-autoscaler.env" | trim | nindent 2 }}
ports:
  - {name: provider, containerPort: 8087}
# Start-up may have to wait for the project's request budget: allow it 15 minutes.
startupProbe:
  httpGet: {path: /readyz, port: provider}
  periodSeconds: 5
  timeoutSeconds: 5
  failureThreshold: 180
# /healthz does not depend on Hetzner's API.
livenessProbe:
  httpGet: {path: /healthz, port: provider}
  timeoutSeconds: 5
  failureThreshold: 6
volumeMounts:
  # Whole directories: the provider reloads both files, and a subPath would never change.
  - {name: token, mountPath: /etc/hetzner-autoscaler/token, readOnly: true}
  - {name: cluster-config, mountPath: /etc/hetzner-autoscaler/config, readOnly: true}
  {{- if include "hetzner-autoscaler.usesOurExpander" . }}
  - {name: expander-cert, mountPath: /etc/expander}
  {{- end }}
  {{- with .Values.provider.extraVolumeMounts }}
  {{- include "hetzner-autoscaler.items" . | trim | nindent 2 }}
  {{- end }}
{{ include "hetzner-autoscaler.confinement" .Values.provider }}
{{- end }}

{{- define "hetzner-autoscaler.autoscaler" -}}
name: cluster-autoscaler
image: {{ include "hetzner-autoscaler.autoscalerImage" . | include "hetzner-autoscaler.literal" }}
command: [/cluster-autoscaler]
args:
  - --cloud-provider=externalgrpc
  - --cloud-config=/etc/cluster-autoscaler/cloud-config.yaml
  - --namespace={{ .Release.Namespace }}
  # Every loop fails during an outage at Hetzner, and a restart does not help.
  # With a limit of a year, /health-check fails only when the loop hangs.
  - --max-failing-time=8760h
  {{- range include "hetzner-autoscaler.autoscalerFlags" . | fromJsonArray }}
  - {{ include "hetzner-autoscaler.unexpanded" . | include "hetzner-autoscaler.literal" }}
  {{- end }}
{{- with .Values.autoscaler.extraEnv }}
env: {{- include "hetzner-autoscaler.env" . | trim | nindent 2 }}
{{- end }}
ports:
  - {name: autoscaler, containerPort: 8085}
livenessProbe:
  httpGet: {path: /health-check, port: autoscaler}
  timeoutSeconds: 5
  failureThreshold: 6
volumeMounts:
  - {name: cloud-config, mountPath: /etc/cluster-autoscaler, readOnly: true}
  {{- if include "hetzner-autoscaler.usesOurExpander" . }}
  - {name: expander-cert, mountPath: /etc/expander, readOnly: true}
  {{- end }}
  {{- with .Values.autoscaler.extraVolumeMounts }}
  {{- include "hetzner-autoscaler.items" . | trim | nindent 2 }}
  {{- end }}
{{ include "hetzner-autoscaler.confinement" .Values.autoscaler }}
{{- end }}

{{- define "hetzner-autoscaler.autoscalerImage" -}}
{{- .Values.autoscaler.image | default (include "hetzner-autoscaler.stockImage" .) -}}
{{- end }}

{{/* The autoscaler's minor version, or nothing if its image's tag does not tell. */}}
{{- define "hetzner-autoscaler.autoscalerMinor" -}}
{{- include "hetzner-autoscaler.autoscalerImage" . | regexFind `:v?1\.[0-9]+` | splitList "." | last -}}
{{- end }}

{{/*
The newest release that is not ahead of the cluster, or else the oldest that the
provider serves. One that is ahead may wait for ever for an API that is missing.
*/}}
{{- define "hetzner-autoscaler.stockImage" -}}
{{- $chosen := "1.32.7" -}}
{{- range list "1.33.6" "1.34.5" "1.35.2" "1.36.1" -}}
{{- if ge (semver $.Capabilities.KubeVersion.Version).Minor (semver .).Minor }}{{ $chosen = . }}{{ end -}}
{{- end -}}
registry.k8s.io/autoscaling/cluster-autoscaler:v{{ $chosen }}
{{- end }}

{{/* A container's resources and securityContext. Takes .Values.provider or .Values.autoscaler. */}}
{{- define "hetzner-autoscaler.confinement" -}}
resources: {{ include "hetzner-autoscaler.literal" .resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "hetzner-autoscaler.grpcAddress" }}127.0.0.1:8086{{ end }}
{{- define "hetzner-autoscaler.expanderAddress" }}127.0.0.1:8088{{ end }}
