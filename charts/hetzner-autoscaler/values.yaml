# docs/helm.md describes every value.

# By name. Each pool is a nodeConfigs entry, with at least serverType, location and max.
pools: {}

# The cluster config's top-level keys: imagesForArch, defaultSubnetIPRange and maxMonthlyCost.
clusterConfig: {}

# An existing Secret with the whole cluster config, so that join tokens stay out of the values.
# Define the pools there too. A key ending in .yaml or .yml holds YAML.
clusterConfigSecret:
  name: ""
  key: cluster-config.json
  # Set this if a pool in that Secret has keepPaidHour. The autoscaler then gets the flags that it needs.
  keepPaidHour: false
  # Set this if a pool in that Secret has compact. The provider may then set the deletion cost of pods.
  compact: false

# The HCLOUD_* variables. An empty one is left unset.
hcloud:
  # An existing Secret. These are the names that the cloud controller manager's chart uses.
  tokenSecret:
    name: hcloud
    key: token
  endpoint: ""
  clusterName: ""
  firewall: ""
  network: ""
  sshKey: ""
  image: ""
  publicIPv4: true
  publicIPv6: true
  serverCreationTimeout: ""
  strict: true

# The provider's expander picks among each pool's sizes and fallbacks, ahead of the autoscaler's own expanders.
expander:
  enabled: true
  # Also choose among pools, by the lowest cost.
  cheapest: false

provider:
  # Required: no image is published, so push your own with make image.
  image: ""
  verbosity: 0
  # Watch Nodes, pods, volumes and disruption budgets. Without this view the provider only scales.
  watchCluster: true
  resources:
    requests: {cpu: 30m, memory: 80Mi}
    # Enough memory for the view of 15,000 pods and the expander's largest request, and CPU to answer it in time.
    limits: {cpu: 200m, memory: 256Mi}
  extraEnv: []
  extraVolumeMounts: []

autoscaler:
  # If empty, the stock image that suits the cluster's version.
  image: ""
  # Buy servers to reach each pool's min, even when no pod needs them.
  enforceMinSize: true
  extraArgs: []
  resources:
    requests: {cpu: 70m, memory: 220Mi}
    limits: {cpu: 70m, memory: 220Mi}
  extraEnv: []
  extraVolumeMounts: []

fullnameOverride: ""
replicas: 1
priorityClassName: system-cluster-critical
imagePullSecrets: []
podLabels: {}
podAnnotations: {}
nodeSelector: {}
# Keeps the Pod off the pools that it scales. There it would block a scale-down, or be evicted by one.
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions: [{key: hcloud/node-group, operator: DoesNotExist}]
      # A pool's Nodes have that label only if the user data sets it. A control plane is in no pool.
      - weight: 100
        preference:
          matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
# With every pool at zero, a control plane may be the only node there is.
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  # As on hetzner-k3s's masters.
  - {key: CriticalAddonsOnly, operator: Exists}
extraVolumes: []

podDisruptionBudget:
  enabled: false

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false
  labels: {}
  # The names of alerts to leave out, such as HetznerAutoscalerPoolAtMax.
  disabledAlerts: []

dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
