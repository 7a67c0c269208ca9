apiVersion: v2
name: hetzner-autoscaler
description: The stock cluster-autoscaler, with the Hetzner Cloud provider as its sidecar
type: application
version: 0.1.0
# Native sidecars are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
