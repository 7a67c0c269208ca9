#cloud-config
# Joins a k3s cluster. Replace the address and the token with your own.
#
# The labels and taints in the cluster config only tell cluster-autoscaler what
# a new Node will look like. The kubelet must set the same ones, as it does here.
write_files:
  - path: /etc/rancher/k3s/config.yaml
    permissions: "0600"
    content: |
      server: https://10.0.0.2:6443
      token: REPLACE-WITH-THE-JOIN-TOKEN
      kubelet-arg:
        - cloud-provider=external
      node-label:
        - hcloud/node-group=edge
        - role=edge
      node-taint:
        - role=edge:NoSchedule
runcmd:
  - curl -sfL https://get.k3s.io | sh -s - agent
