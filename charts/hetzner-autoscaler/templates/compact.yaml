{{- /* compact: false keeps the right, as the provider needs it to take its marks off. */}}
{{- $used := (.Values.clusterConfigSecret).compact }}
{{- range .Values.pools }}
{{- $used = or $used (hasKey (.scaleDown | default dict) "compact") }}
{{- end }}
{{- if $used }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "scaleDown.compact needs Kubernetes 1.30, whose admission policies limit the right to patch pods; remove the key" }}
{{- end }}
{{- $account := include "hetzner-autoscaler.name" . }}
{{- $name := printf "%s.%s.compact" .Release.Namespace $account | quote }}
{{- $labels := include "hetzner-autoscaler.labels" . -}}
# For scaleDown.compact. These are the objects of examples/compact.yaml, which says what each is for.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
---
# Helm would create a ClusterRoleBinding before the policy, but keeps the order of a list. So the right comes last.
# It goes first, with the ClusterRole, which is outside the list for that.
apiVersion: v1
kind: List
metadata:
  name: {{ $name }}
items:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: {{ $name }}
      labels: {{- $labels | nindent 8 }}
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
          - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
      matchConditions:
        - name: autoscaler
          expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $account }}'
      variables:
        - {name: cost, expression: "'controller.kubernetes.io/pod-deletion-cost'"}
        - {name: mark, expression: "'hcloud/deletion-cost'"}
        - {name: before, expression: "has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}"}
        - {name: after, expression: "has(object.metadata.annotations) ? object.metadata.annotations : {}"}
        # For before and after: is there a cost that the mark does not repeat?
        - name: foreign
          expression: >-
            [variables.before, variables.after].map(a, variables.cost in a &&
              !(variables.mark in a && a[variables.mark].startsWith(a[variables.cost] + ',')))
      validations:
        - message: this account may change only a pod's annotations
          expression: >-
            object.spec == oldObject.spec &&
            object.metadata.?labels == oldObject.metadata.?labels &&
            object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
            object.metadata.?finalizers == oldObject.metadata.?finalizers &&
            object.metadata.?generateName == oldObject.metadata.?generateName
        - message: this account may change no annotation but the deletion cost and its mark
          expression: >-
            [variables.before, variables.after].all(a, a.all(key, key in [variables.cost, variables.mark] ||
              variables.before[?key] == variables.after[?key]))
        - message: this account may change only a deletion cost that it has marked as its own
          expression: >-
            variables.foreign[0] == variables.foreign[1] &&
            (!variables.foreign[0] || variables.before[variables.cost] == variables.after[variables.cost])
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: {{ $name }}
      labels: {{- $labels | nindent 8 }}
    spec:
      policyName: {{ $name }}
      validationActions: [Deny]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: {{ $name }}
      labels: {{- $labels | nindent 8 }}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
    subjects:
      - {kind: ServiceAccount, name: {{ quote $account }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
