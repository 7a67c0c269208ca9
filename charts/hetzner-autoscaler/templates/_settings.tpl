{{/*
What follows from several values. A condition is "true" or empty. Parentheses
allow for helm upgrade --reuse-values, which leaves out new defaults.
*/}}

{{/* Whether the provider reads a config other than the chart's, so that only flags can bring it the pools. */}}
{{- define "hetzner-autoscaler.poolsAreFlags" -}}
{{- $other := include "hetzner-autoscaler.existingConfig" . -}}
{{- range .Values.provider.extraEnv -}}
{{- $other = or $other (hasPrefix "HCLOUD_CLUSTER_CONFIG" .name) -}}
{{- end -}}
{{- range .Values.provider.extraVolumeMounts -}}
{{- $other = or $other (hasPrefix "/etc/hetzner-autoscaler/config/" .mountPath) -}}
{{- end -}}
{{- if $other }}true{{ end -}}
{{- end }}

{{/*
autoscaler.extraArgs as the autoscaler reads them, in JSON: "flags" by name, the
"args" without --expander, and "each" as --name=value. A value may be the next
item. In "flags" the last one wins.
*/}}
{{- define "hetzner-autoscaler.extraArgs" -}}
{{- $flags := dict -}}
{{- $args := list -}}
{{- $each := list -}}
{{- $awaited := "" -}}
{{- range .Values.autoscaler.extraArgs -}}
{{- $name := $awaited -}}
{{- $awaited = "" -}}
{{- if hasPrefix "--" . -}}
{{- $parts := splitn "=" 2 . -}}
{{- $name = trimPrefix "--" $parts._0 | replace "_" "-" -}}
{{- $_ := set $flags $name ($parts._1 | default "") -}}
{{- if not (contains "=" .) }}{{ $awaited = $name }}{{ end -}}
{{- else if $name -}}
{{- $_ := set $flags $name . -}}
{{- end -}}
{{- if and $name (not $awaited) }}{{ $each = append $each (printf "--%s=%s" $name (get $flags $name)) }}{{ end -}}
{{- if ne $name "expander" }}{{ $args = append $args . }}{{ end -}}
{{- end -}}
{{- toJson (dict "flags" $flags "args" $args "each" $each) -}}
{{- end }}

{{/* Whether extraArgs take the autoscaler's one place for a gRPC expander. */}}
{{- define "hetzner-autoscaler.foreignExpander" -}}
{{- if hasKey (include "hetzner-autoscaler.extraArgs" . | fromJson).flags "grpc-expander-url" }}true{{ end -}}
{{- end }}

{{/*
Whether the provider's expander runs. That does not depend on the pools: without
sizes or fallbacks it filters nothing, and adding them then needs no restart.
*/}}
{{- define "hetzner-autoscaler.usesOurExpander" -}}
{{- $expander := .Values.expander | default dict -}}
{{- if and (dig "enabled" true $expander) (not (include "hetzner-autoscaler.foreignExpander" .)) -}}
true
{{- else if $expander.cheapest -}}
{{- fail "expander.cheapest needs the provider's expander; set expander.enabled, and leave --grpc-expander-url out of autoscaler.extraArgs" -}}
{{- end -}}
{{- end }}

{{/*
Whether the provider watches the cluster. It does not if the autoscaler is sent
to another one, since the Pod's service account would show it the wrong Nodes.
*/}}
{{- define "hetzner-autoscaler.watching" -}}
{{- $elsewhere := pick (include "hetzner-autoscaler.extraArgs" . | fromJson).flags "kubeconfig" "kubernetes" -}}
{{- if and (dig "watchCluster" true .Values.provider) (not $elsewhere) }}true{{ end -}}
{{- end }}

{{/* The provider's flags for its view, as a JSON list. It is told which of the autoscaler's drain rules are off. */}}
{{- define "hetzner-autoscaler.viewFlags" -}}
{{- $extra := include "hetzner-autoscaler.extraArgs" . | fromJson -}}
{{- $flags := list -}}
{{- range list "skip-nodes-with-local-storage" "skip-nodes-with-custom-controller-pods" "skip-nodes-with-system-pods" -}}
{{- if has (get $extra.flags . | lower) (list "false" "f" "0") -}}
{{- $flags = append $flags (printf "--%s=false" .) -}}
{{- end -}}
{{- end -}}
{{- range $extra.each -}}
{{- if regexMatch "^--((startup|status|ignore)-taint|startup-taint-prefix)=" . }}{{ $flags = append $flags . }}{{ end -}}
{{- end -}}
{{- ternary (list "--watch-cluster=false") $flags (empty (include "hetzner-autoscaler.watching" .)) | toJson -}}
{{- end }}

{{/* Whether a pool has keepPaidHour, in the values or in the user's Secret. */}}
{{- define "hetzner-autoscaler.keepsPaidHour" -}}
{{- $keeps := (.Values.clusterConfigSecret).keepPaidHour -}}
{{- range .Values.pools -}}
{{- $keeps = or $keeps (.scaleDown).keepPaidHour -}}
{{- end -}}
{{- if $keeps }}true{{ end -}}
{{- end }}

{{/* The autoscaler's flags that depend on the values, as a JSON list. */}}
{{- define "hetzner-autoscaler.autoscalerFlags" -}}
{{- $extra := include "hetzner-autoscaler.extraArgs" . | fromJson -}}
{{- if hasKey $extra.flags "nodes" -}}
{{- fail "autoscaler.extraArgs: --nodes never reaches the provider from here; write the pool under pools" -}}
{{- end -}}

{{- $implied := dict -}}
{{- if .Values.autoscaler.enforceMinSize -}}
{{- $_ := set $implied "enforce-node-group-min-size" "true" -}}
{{- end -}}
{{- /* It would keep a pool from growing from zero for pods with volumes. Before 1.35 there is no such flag. */ -}}
{{- if ge (include "hetzner-autoscaler.autoscalerMinor" . | atoi) 35 -}}
{{- $_ := set $implied "enable-csi-node-aware-scheduling" "false" -}}
{{- end -}}
{{- if include "hetzner-autoscaler.keepsPaidHour" . -}}
{{- /* By default, each scale-up would keep idle nodes for 10 more minutes, and so into their next paid hour. */ -}}
{{- $_ := set $implied "scale-down-delay-after-add" "0s" -}}
{{- if not (include "hetzner-autoscaler.watching" .) -}}
{{- /* Nodes with pods are held too, and those bought together must all be drained in the same few minutes. */ -}}
{{- $_ := set $implied "max-drain-parallelism" "10" -}}
{{- end -}}
{{- end -}}

{{- $flags := list -}}
{{- range $name, $value := $implied -}}
{{- if not (hasKey $extra.flags $name) -}}
{{- $flags = append $flags (printf "--%s=%s" $name $value) -}}
{{- end -}}
{{- end -}}

{{- if include "hetzner-autoscaler.usesOurExpander" . -}}
{{- $chain := $extra.flags.expander | default "least-waste" | splitList "," -}}
{{- $flags = concat $flags (list
  (print "--expander=" (prepend $chain "grpc" | uniq | join ","))
  (print "--grpc-expander-url=" (include "hetzner-autoscaler.expanderAddress" .))
  "--grpc-expander-cert=/etc/expander/tls.crt") $extra.args -}}
{{- else -}}
{{- $flags = concat $flags (.Values.autoscaler.extraArgs | default list) -}}
{{- end -}}
{{- toJson $flags -}}
{{- end }}
