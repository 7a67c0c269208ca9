{{/*
Values reach the manifests through these templates, so that text stays text.
*/}}

{{/*
Any value, as one line of JSON. toYaml and quote will not do: Helm deletes
"<no value>" from its output, and only JSON escapes the brackets. The loop
escapes the few characters that JSON may hold raw and YAML may not.
*/}}
{{- define "hetzner-autoscaler.literal" -}}
{{- $json := toJson . -}}
{{- range regexFindAll `[\x{7f}-\x{9f}\x{fffe}\x{ffff}]` $json -1 -}}
{{- $json = replace . (printf "%+q" . | trimAll `"`) $json -}}
{{- end -}}
{{- $json -}}
{{- end }}

{{/* Text for args and env, where the kubelet expands $(NAME) and reads $$ as $. */}}
{{- define "hetzner-autoscaler.unexpanded" -}}
{{- replace "$" "$$" . -}}
{{- end }}

{{/* A string, boolean or number as text. Helm would print the id 120000000 as 1.2e+08. */}}
{{- define "hetzner-autoscaler.text" -}}
{{- ternary (toString .) (toJson .) (kindIs "string" .) -}}
{{- end }}

{{/* The entries of a list, as further items of the enclosing list. */}}
{{- define "hetzner-autoscaler.items" -}}
{{- range . }}
- {{ include "hetzner-autoscaler.literal" . }}
{{- end }}
{{- end }}

{{/* A list of environment variables, as items whose values the kubelet leaves alone. */}}
{{- define "hetzner-autoscaler.env" -}}
{{- range . }}
{{- $variable := deepCopy . }}
{{- if hasKey . "value" }}
{{- $_ := set $variable "value" (include "hetzner-autoscaler.text" .value | include "hetzner-autoscaler.unexpanded") }}
{{- end }}
- {{ include "hetzner-autoscaler.literal" $variable }}
{{- end }}
{{- end }}
