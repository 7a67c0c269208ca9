imagesForArch: { amd64: os=talos }
nodeConfigs:
  workers:
    serverType: cx33
    location: fsn1
    max: 10
    network: k8s
    replace: { when: [image, cloudInit], maxSurge: 2 }
    cloudInit: |
      # Replace this with the worker.yaml that talosctl gen config wrote.
      version: v1alpha1
      machine: { type: worker }
