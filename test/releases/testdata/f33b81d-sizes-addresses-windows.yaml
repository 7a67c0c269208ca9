imagesForArch: {amd64: ubuntu-24.04}
x-common: &common
  location: fsn1
  cloudInit: |
    #cloud-config
    runcmd: [/opt/join.sh]
nodeConfigs:
  workers:
    <<: *common
    serverType: cx33
    min: 3
    max: 24
    sizes: [cx43, cx53]
    fallbacks: [nbg1, hel1, cpx32]
    maxMonthlyCost: 550
    scaleDown: {utilizationThreshold: 60%, keepPaidHour: true}
    replace:
      when: [image, unhealthy, fallback, oversized]
      maxAge: 30d
      windows: ["Mon-Thu 08:00-16:00", "Sat 22:00-02:00"]
      timeZone: Europe/Berlin
  egress:
    <<: *common
    serverType: cx23
    max: 2
    primaryIPs: role=egress
    firewalls: edge
    labels: {role: egress}
    taints: [role=egress:NoSchedule]
    autoFallbacks: {enabled: false}
    replace: {when: cloudInit, paused: true}
