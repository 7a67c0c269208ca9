# cluster-autoscaler with the provider compiled in.
# If upstream's autoscaler runs already, follow docs/migrating.md instead.
#
#   kubectl -n kube-system create secret generic hcloud --from-file=token=<file>
#   kubectl -n kube-system create secret generic cluster-autoscaler-config --from-file=cluster-config.json
#   kubectl apply -f rbac.yaml -f deployment-intree.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cluster-autoscaler
  namespace: kube-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: cluster-autoscaler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cluster-autoscaler
    spec:
      serviceAccountName: cluster-autoscaler
      priorityClassName: system-cluster-critical
      # With every pool at zero, the control plane may be the only place to run.
      tolerations:
        - key: node-role.kubernetes.io/control-plane
          effect: NoSchedule
        - key: CriticalAddonsOnly # As on hetzner-k3s's masters.
          operator: Exists
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: cluster-autoscaler
          # A placeholder: no image is published. Build cluster-autoscaler 1.36
          # with this module's intree package and -tags hetzner, and push your own.
          # It needs Kubernetes 1.34 or later.
          image: registry.example/cluster-autoscaler-hetzner:v1.36.1
          command: [/cluster-autoscaler]
          args:
            - --cloud-provider=hetzner
            - --nodes=0:5:cx23:fsn1:edge
            - --nodes=0:10:cx33:fsn1:workers
            # Buy servers to reach each pool's min, even when no pod needs them.
            - --enforce-node-group-min-size=true
            # Off is the default up to 1.36. Later releases turn it on.
            - --enable-csi-node-aware-scheduling=false
          env:
            - name: HCLOUD_TOKEN_FILE
              value: /etc/hetzner/token/token
            - name: HCLOUD_CLUSTER_CONFIG_FILE
              value: /etc/hetzner/config/cluster-config.json
            - name: HCLOUD_FIREWALL
              value: cluster
            - name: HCLOUD_NETWORK
              value: k8s
            - name: HCLOUD_STRICT
              value: "true"
          # No subPath: such a mount never sees a changed Secret.
          volumeMounts:
            - name: token
              mountPath: /etc/hetzner/token
              readOnly: true
            - name: config
              mountPath: /etc/hetzner/config
              readOnly: true
          livenessProbe:
            httpGet:
              path: /health-check
              port: 8085
          resources:
            requests:
              cpu: 100m
              memory: 300Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      volumes:
        - name: token
          secret:
            secretName: hcloud
        - name: config
          secret:
            secretName: cluster-autoscaler-config
