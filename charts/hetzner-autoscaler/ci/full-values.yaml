# Nearly every setting of the provider, a standby replica and monitoring.
# The names are those of the project that `hetzner-autoscaler simulate` serves.
hcloud:
  tokenSecret: {name: autoscaler-token, key: api-token}
  endpoint: https://hcloud-proxy.example.com/v1
  clusterName: production
  firewall: cluster
  network: 201
  sshKey: ops
  image: ubuntu-24.04
  publicIPv4: false
  publicIPv6: true
  serverCreationTimeout: 20m

clusterConfig:
  imagesForArch: {amd64: os=talos, arm64: os=talos}
  defaultSubnetIPRange: 10.0.0.0/24
  maxMonthlyCost: 499.5

pools:
  edge:
    min: 1
    max: 3
    serverType: cx23
    location: fsn1
    cloudInit: |
      #cloud-config
      runcmd: [/usr/local/bin/join-cluster --role=edge]
    imagesForArch: {amd64: ubuntu-24.04}
    firewalls: [edge, 103]
    firewallSync: exact
    network: k8s
    subnetIPRange: 10.0.1.0/24
    publicIPv4: true
    publicIPv6: false
    sshKeys: [ops]
    placementGroup: spread
    serverLabels: {team: platform}
    labels: {role: edge}
    omitLabels: [topology.kubernetes.io/zone]
    taints:
      - {key: role, value: edge, effect: NoSchedule}
  workers:
    min: 0
    max: 7
    serverType: cx33
    location: fsn1
    cloudInit: |
      #cloud-config
      runcmd: [/usr/local/bin/join-cluster]
    sizes: [cx43]
    fallbacks:
      - {location: nbg1}
      - {serverType: cax21, location: nbg1}
    autoFallbacks: {locations: [fsn1, hel1], maxPriceFactor: 1.5}
    maxMonthlyCost: 300
    placementGroups: [spread]
    reserved: {cpu: 100m, memory: 512Mi, ephemeral-storage: 1Gi}
    maxPods: 220
    replace:
      when: [fallback, image, unhealthy, oversized]
      maxAge: 30d
      maxSurge: 2
      unhealthyTime: 15m
      windows: ["Mon-Thu 08:00-16:00"]
      timeZone: Europe/Berlin
      paused: false
    scaleDown: {unneededTime: 3m, unreadyTime: 10m, utilizationThreshold: 0.6, keepPaidHour: true}
    maxNodeProvisionTime: 20m

expander:
  cheapest: true

provider:
  image: registry.example.com/hetzner-autoscaler:v0.1.0
  verbosity: 5
  extraEnv:
    - {name: SSL_CERT_DIR, value: /etc/proxy-ca}
  extraVolumeMounts:
    - {name: proxy-ca, mountPath: /etc/proxy-ca, readOnly: true}

autoscaler:
  extraArgs:
    - --expander=priority,price
    - --scale-down-unneeded-time=20m
  extraEnv:
    - name: GOMEMLIMIT
      valueFrom:
        resourceFieldRef: {resource: limits.memory}

extraVolumes:
  - name: proxy-ca
    configMap: {name: proxy-ca}

replicas: 2
podDisruptionBudget:
  enabled: true
imagePullSecrets:
  - name: registry
nodeSelector:
  node-role.kubernetes.io/control-plane: ""

serviceMonitor:
  enabled: true
  labels: {release: prometheus}
prometheusRule:
  enabled: true
  labels: {release: prometheus}
dashboard:
  enabled: true
