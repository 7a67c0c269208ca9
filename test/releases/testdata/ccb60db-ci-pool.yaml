imagesForArch: { amd64: ubuntu-24.04 }
nodeConfigs:
  ci:
    serverType: cx43
    location: fsn1
    max: 20
    network: k8s
    autoFallbacks: { locations: [fsn1, nbg1, hel1] }
    maxMonthlyCost: 400
    scaleDown: { keepPaidHour: true }
    labels: { role: ci }
    taints: [role=ci:NoSchedule]
    cloudInit: |
      #cloud-config
      write_files:
        - path: /etc/rancher/k3s/config.yaml
          permissions: "0600"
          content: |
            server: https://10.0.0.2:6443
            token: REPLACE-WITH-THE-JOIN-TOKEN
            kubelet-arg: [cloud-provider=external]
            node-label: [role=ci]
            node-taint: [role=ci:NoSchedule]
      runcmd:
        - curl -sfL https://get.k3s.io | sh -s - agent
