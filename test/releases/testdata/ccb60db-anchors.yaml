imagesForArch: { amd64: ubuntu-24.04 }
x-worker: &worker
  cloudInit: |
    #cloud-config
    runcmd: [/opt/join.sh]
nodeConfigs:
  workers: *worker
  edge:
    <<: *worker
    labels: { version: 1.10, spot: no }
    taints: [role=edge:NoSchedule]
