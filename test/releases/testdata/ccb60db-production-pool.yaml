imagesForArch: { amd64: ubuntu-24.04 }
nodeConfigs:
  workers:
    serverType: cx33
    location: fsn1
    min: 3
    max: 15
    network: k8s
    firewalls: [cluster]
    firewallSync: add
    fallbacks: [{ location: nbg1 }, { location: hel1 }]
    autoFallbacks: { maxPriceFactor: 4.5 }
    maxMonthlyCost: 550
    replace: { when: [fallback] }
    cloudInit: |
      #cloud-config
      write_files:
        - path: /etc/rancher/k3s/config.yaml
          permissions: "0600"
          content: |
            server: https://10.0.0.2:6443
            token: REPLACE-WITH-THE-JOIN-TOKEN
            kubelet-arg: [cloud-provider=external]
      runcmd:
        - curl -sfL https://get.k3s.io | sh -s - agent
