# The stock cluster-autoscaler, with the provider as its sidecar.
# If upstream's autoscaler runs already, follow docs/migrating.md instead.
#
#   kubectl -n kube-system create secret generic hcloud --from-file=token=<file>
#   kubectl -n kube-system create secret generic cluster-autoscaler-config --from-file=cluster-config.json
#   kubectl apply -f rbac.yaml -f deployment-sidecar.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-autoscaler-grpc
  namespace: kube-system
data:
  # A deletion may wait for a volume to detach, which outlasts the default of 5s.
  cloud-config.yaml: |
    address: 127.0.0.1:8086
    grpc_timeout: 30s
---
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
      initContainers:
        - name: hetzner-autoscaler
          # A placeholder: no image is published. Push your own with make image.
          image: registry.example/hetzner-autoscaler:dev
          # This makes it a sidecar, which starts before the autoscaler and stops after it.
          restartPolicy: Always
          args:
            - serve
            # Without TLS, only loopback keeps others from buying and deleting
            # servers. Do not give this Pod the host's network.
            - --insecure
            - --address=127.0.0.1:8086
            # The expander picks among each pool's sizes and fallbacks. It makes its own certificate.
            - --expander-address=127.0.0.1:8088
            - --expander-cert-dir=/etc/expander
            - --nodes=0:5:cx23:fsn1:edge
            - --nodes=0:10:cx33:fsn1:workers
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
            - name: expander
              mountPath: /etc/expander
          # The autoscaler starts once this passes.
          startupProbe:
            httpGet:
              path: /readyz
              port: 8087
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet:
              path: /readyz
              port: 8087
          livenessProbe:
            httpGet:
              path: /healthz
              port: 8087
          resources:
            requests:
              cpu: 20m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      containers:
        - name: cluster-autoscaler
          # Use your cluster's minor version. From 1.35 it hangs on Kubernetes before 1.34.
          image: registry.k8s.io/autoscaling/cluster-autoscaler:v1.36.1
          command: [/cluster-autoscaler]
          args:
            - --cloud-provider=externalgrpc
            - --cloud-config=/etc/cluster-autoscaler/cloud-config.yaml
            # Keep grpc first. Those after it choose among pools.
            - --expander=grpc,least-waste
            - --grpc-expander-url=127.0.0.1:8088
            - --grpc-expander-cert=/etc/expander/tls.crt
            # An outage at Hetzner fails every loop, and no restart mends it.
            - --max-failing-time=8760h
            # Buy servers to reach each pool's min, even when no pod needs them.
            - --enforce-node-group-min-size=true
            # With this on, a pool cannot grow from zero for pods with volumes. Before 1.35, leave this line out.
            - --enable-csi-node-aware-scheduling=false
          volumeMounts:
            - name: grpc
              mountPath: /etc/cluster-autoscaler
              readOnly: true
            - name: expander
              mountPath: /etc/expander
              readOnly: true
          livenessProbe:
            httpGet:
              path: /health-check
              port: 8085
          resources:
            requests:
              cpu: 80m
              memory: 236Mi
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
        - name: grpc
          configMap:
            name: cluster-autoscaler-grpc
        # On disk, this volume would keep the autoscaler from removing this Pod's node.
        - name: expander
          emptyDir:
            medium: Memory
