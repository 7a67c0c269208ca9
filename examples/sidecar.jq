# Adds the provider, as a sidecar, to a Deployment that runs upstream's Hetzner
# provider, or takes it out again. docs/migrating.md has the commands.
#
# It only adds. The autoscaler keeps its image, command, variables and selector,
# so an installer that applies its own manifest again finds nothing to undo. The
# sidecar reads the pools and variables from the autoscaler's container as it starts.

def sidecar_name: "hetzner-autoscaler";
def grpc_volume: "hetzner-autoscaler-grpc";
def tls_volume: "hetzner-autoscaler-tls";
def expander_volume: "hetzner-autoscaler-expander";
def grpc_address: "127.0.0.1:8086";
def expander_address: "127.0.0.1:8088";
# The autoscaler's cloud config is an annotation, mounted as a file, so that one object holds the whole change.
def annotation: "hetzner-autoscaler/cloud-config";
# Lists the missing_flags that were added, so that remove_sidecar leaves the user's own.
def added_annotation: "hetzner-autoscaler/added-flags";

# These go in args, which follow the command. Of two equal flags, the later wins.
def autoscaler_flags: ["--cloud-provider=externalgrpc", "--cloud-config=/etc/\(grpc_volume)/cloud-config.yaml"];
def expander_flags: ["--grpc-expander-url=\(expander_address)", "--grpc-expander-cert=/etc/\(expander_volume)/tls.crt"];

# The values of a container's flag, whether they follow a "=" or stand alone. The autoscaler reads "_" in a name as "-".
def flag_values($name):
  (.command + .args // []) as $words
  | [range($words | length) as $i | ($words[$i] | split("=")) as $parts
      | select($parts[0] // "" | gsub("_"; "-") == "--\($name)")
      | if $parts[1] then $parts[1:] | join("=") else $words[$i + 1] end];

def nodes_flags: flag_values("nodes") | map("--nodes=\(.)");

def minor_version: (.image // "" | capture(":v?1\\.(?<minor>[0-9]+)").minor | tonumber) // 0;

# The flags of docs/deploying.md that an autoscaler container has not set either way.
def missing_flags: [
  (select(flag_values("enforce-node-group-min-size") == []) | "--enforce-node-group-min-size=true"),
  (select(flag_values("enable-csi-node-aware-scheduling") == [] and minor_version >= 35)
    | "--enable-csi-node-aware-scheduling=false")
];

def autoscaler: .containers[] | select(nodes_flags != []);

def mount($volume): {name: $volume, mountPath: "/etc/\($volume)", readOnly: true};

# On the host's network, any process of the host can reach the loopback, so both
# containers must show a certificate. One self-signed certificate serves for all.
def security:
  "/etc/\(tls_volume)/tls.crt" as $cert | "/etc/\(tls_volume)/tls.key" as $key
  | if .hostNetwork then {
      flags: ["--tls-cert=\($cert)", "--tls-key=\($key)", "--tls-client-ca=\($cert)"],
      cloudConfig: "cert: \($cert)\nkey: \($key)\ncacert: \($cert)\n",
      mounts: [mount(tls_volume)],
      volumes: [{name: tls_volume, secret: {secretName: tls_volume}}]
    } else {flags: ["--insecure"], cloudConfig: ""} end;

# Puts the provider's expander ahead of an autoscaler container's own. Without sizes or fallbacks it filters nothing,
# so the cluster config need not be read. The autoscaler takes only one gRPC expander, so one that it has already stays.
def expander:
  (flag_values("expander") | last // "least-waste") as $theirs
  | if $theirs | split(",") | any(. == "grpc") then {} else {
      sidecarFlags: ["--expander-address=\(expander_address)", "--expander-cert-dir=/etc/\(expander_volume)"],
      sidecarMounts: [mount(expander_volume) | del(.readOnly)],
      flags: (["--expander=grpc,\($theirs)"] + expander_flags),
      mounts: [mount(expander_volume)],
      # On disk, this volume would keep the autoscaler from removing this Pod's node.
      volumes: [{name: expander_volume, emptyDir: {medium: "Memory"}}]
    } end;

def field($name; $path): {name: $name, valueFrom: {fieldRef: {apiVersion: "v1", fieldPath: $path}}};

def drain_flags:
  [("skip-nodes-with-local-storage", "skip-nodes-with-custom-controller-pods") as $name
    | flag_values($name) | last // "" | ascii_downcase | select(IN("false", "f", "0")) | "--\($name)=false"];

# How the sidecar gets an autoscaler container's settings. It must watch the cluster that the autoscaler scales, or
# none. If that is another cluster, its own Pod is not there to be read, so it gets a copy.
def settings:
  if flag_values("kubeconfig") != [] then
    {flags: (nodes_flags + drain_flags + ["--kubeconfig=\(flag_values("kubeconfig") | last)"]), env}
  elif flag_values("kubernetes") != [] then
    {flags: (nodes_flags + ["--watch-cluster=false"]), env}
  else {
    flags: ["--inherit-from-pod=$(SIDECAR_NAMESPACE)/$(SIDECAR_POD)"],
    env: ([field("SIDECAR_NAMESPACE"; "metadata.namespace"), field("SIDECAR_POD"; "metadata.name")]
      + [.env[]? | select(.valueFrom or (.name | startswith("HCLOUD_") | not))])
  } end;

# The sidecar for an autoscaler container. It gets the same pools, variables and files.
def sidecar($image; $variables; $security; $expander): settings as $settings | {
  name: sidecar_name,
  image: $image,
  restartPolicy: "Always",
  args: (["serve", "--address=\(grpc_address)"] + $security.flags + $settings.flags + $expander.sidecarFlags),
  env: ([$settings.env[]? | select(.name | in($variables) | not)]
    + [$variables | to_entries[] | {name: .key, value: (.value | tostring | gsub("\\$"; "$$"))}]),
  envFrom,
  volumeMounts: (.volumeMounts + $security.mounts + $expander.sidecarMounts),
  startupProbe: {httpGet: {path: "/readyz", port: 8087}, periodSeconds: 5, failureThreshold: 180},
  livenessProbe: {httpGet: {path: "/healthz", port: 8087}, timeoutSeconds: 5, failureThreshold: 6},
  resources: {requests: {cpu: "20m", memory: "64Mi"}},
  securityContext: {
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    readOnlyRootFilesystem: true,
    capabilities: {drop: ["ALL"]},
    seccompProfile: {type: "RuntimeDefault"}
  }
};

def remove_sidecar:
  def without($names): (. // []) | map(select(.name | IN($names[]) | not));
  def volumes: [grpc_volume, tls_volume, expander_volume];
  def without_expander:
    if any(.volumeMounts[]?; .name == expander_volume) | not then . else
      .args |= ((. // []) - expander_flags | map(select(startswith("--expander=grpc,") | not)))
    end;
  if .spec.template.metadata.annotations[annotation] | not then . else
    (.spec.template.metadata.annotations[added_annotation] // "" | split(" ")) as $added
    | del(.spec.template.metadata.annotations[annotation, added_annotation])
    | .spec.template.spec |= (
        .initContainers |= without([sidecar_name])
        | .volumes |= without(volumes)
        | .containers[] |= (
            without_expander | .args |= (. // []) - autoscaler_flags - $added | .volumeMounts |= without(volumes)))
  end;

# Starts from a Deployment without the sidecar, so that it can be run again.
# $variables is an object of those in which the sidecar is to differ from the autoscaler. "" unsets one.
def add_sidecar($image; $variables):
  remove_sidecar
  | if [.spec.template.spec | autoscaler] | length == 1 then . else
      error("\(.metadata.name) must have one container with --nodes flags; is it upstream's autoscaler?")
    end
  | (.spec.template.spec | security) as $security
  | (.spec.template.spec | autoscaler | expander) as $expander
  | (.spec.template.spec | autoscaler | missing_flags) as $added
  | .spec.template.metadata.annotations += {
      (annotation): "address: \(grpc_address)\ngrpc_timeout: 30s\n\($security.cloudConfig)",
      (added_annotation): ($added | join(" "))
    }
  | .spec.template.spec |= (
      .initContainers += [autoscaler | sidecar($image; $variables; $security; $expander)]
      | autoscaler |= (
          .args += autoscaler_flags + $expander.flags + $added
          | .volumeMounts += [mount(grpc_volume)] + $security.mounts + $expander.mounts)
      | .volumes += $security.volumes + $expander.volumes + [{
          name: grpc_volume,
          downwardAPI: {
            items: [{path: "cloud-config.yaml", fieldRef: {fieldPath: "metadata.annotations['\(annotation)']"}}]
          }
        }]);

def add_sidecar($image): add_sidecar($image; {});

# Makes a JSON patch of the changed Deployment. kubectl replace would record the sidecar
# as last applied, and the installer's next kubectl apply would then take it out.
def patch: [
  {op: "test", path: "/metadata/resourceVersion", value: .metadata.resourceVersion},
  {op: "replace", path: "/spec/template", value: .spec.template}
];
