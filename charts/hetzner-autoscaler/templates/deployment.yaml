apiVersion: apps/v1
kind: Deployment
{{ include "hetzner-autoscaler.metadata" (dict "root" .) }}
spec:
  replicas: {{ int .Values.replicas }}
  # A Pod that cannot start, for a mistake or an outage, must not replace one that works.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "hetzner-autoscaler.selector" . | nindent 6 }}
  template:
    # No checksum of the config here: the provider reloads it, and a restart would lose its queue.
    metadata:
      labels: {{ merge (include "hetzner-autoscaler.selector" . | fromYaml) .Values.podLabels | include "hetzner-autoscaler.literal" }}
      {{- with .Values.podAnnotations }}
      annotations: {{ include "hetzner-autoscaler.literal" . }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "hetzner-autoscaler.name" . | quote }}
      {{- range $field, $value := pick .Values "priorityClassName" "imagePullSecrets" "nodeSelector" "affinity" "tolerations" }}
      {{- if $value }}
      {{ $field }}: {{ include "hetzner-autoscaler.literal" $value }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - {{ include "hetzner-autoscaler.provider" . | indent 10 | trim }}
      containers:
        - {{ include "hetzner-autoscaler.autoscaler" . | indent 10 | trim }}
      volumes:
        - name: token
          secret:
            secretName: {{ include "hetzner-autoscaler.literal" .Values.hcloud.tokenSecret.name }}
            items:
              - key: {{ include "hetzner-autoscaler.literal" .Values.hcloud.tokenSecret.key }}
                path: token
        - name: cluster-config
          secret:
            {{- with include "hetzner-autoscaler.existingConfig" . }}
            {{- $key := include "hetzner-autoscaler.configKey" $ | quote }}
            secretName: {{ include "hetzner-autoscaler.literal" . }}
            items:
              - {key: {{ $key }}, path: {{ $key }}}
            {{- else }}
            secretName: {{ include "hetzner-autoscaler.name" . }}-config
            {{- end }}
        - name: cloud-config
          configMap:
            name: {{ include "hetzner-autoscaler.name" . }}-grpc
        {{- if include "hetzner-autoscaler.usesOurExpander" . }}
        # On disk, it would keep the autoscaler from removing this Pod's node.
        - name: expander-cert
          emptyDir: {medium: Memory}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- include "hetzner-autoscaler.items" . | trim | nindent 8 }}
        {{- end }}
