# Apply this beside rbac.yaml if a pool has scaleDown.compact. It needs Kubernetes 1.30.
#
# The right to patch pods would let its holder change any pod's image. So the policy comes first.
# It lets the account change only the provider's two annotations, and no deletion cost that someone else has set.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kube-system.cluster-autoscaler.compact
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  matchConditions:
    - name: autoscaler
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:cluster-autoscaler'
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kube-system.cluster-autoscaler.compact
spec:
  policyName: kube-system.cluster-autoscaler.compact
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-system.cluster-autoscaler.compact
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-system.cluster-autoscaler.compact
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-system.cluster-autoscaler.compact}
subjects:
  - {kind: ServiceAccount, name: cluster-autoscaler, namespace: kube-system}
