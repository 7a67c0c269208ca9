# A Deployment as installers make it for upstream's provider: its selector, flags in the
# command, the token in a variable, and the config where the example has its cloud config.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cluster-autoscaler
  namespace: kube-system
spec:
  selector:
    matchLabels: {app: cluster-autoscaler}
  template:
    metadata:
      labels: {app: cluster-autoscaler}
    spec:
      serviceAccountName: cluster-autoscaler
      hostNetwork: false
      containers:
        - name: cluster-autoscaler
          image: registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.3
          command:
            - ./cluster-autoscaler
            - --cloud-provider=hetzner
            - --nodes=0:3:CX23:FSN1:workers
            - --nodes
            - 0:1:CX23:FSN1:edge
          env:
            - name: HCLOUD_TOKEN
              valueFrom:
                secretKeyRef: {name: hcloud, key: token}
            - {name: HCLOUD_CLUSTER_CONFIG_FILE, value: /etc/cluster-autoscaler/cluster-config.json}
            - {name: HCLOUD_NETWORK, value: k8s}
            - {name: HCLOUD_FIREWALL, value: ""}
          volumeMounts:
            - {name: config, mountPath: /etc/cluster-autoscaler, readOnly: true}
          livenessProbe:
            httpGet: {path: /health-check, port: 8085}
      volumes:
        - name: config
          configMap: {name: cluster-autoscaler-config}
