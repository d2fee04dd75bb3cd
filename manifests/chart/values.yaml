image:
  # Required: where your nodes can pull devwarden's image, as in registry.example.com/devwarden.
  repository: ""
  # The chart's appVersion by default.
  tag: ""
  # As in sha256:…. It takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent

# The bundled scheduler.
schedulerImage:
  repository: registry.k8s.io/kube-scheduler
  # The upstream release of the cluster's version by default. It may be one minor older.
  tag: ""
  # That of `image` by default.
  pullPolicy: ""

# As in [{name: registry}], for Secrets in devwarden-system.
imagePullSecrets: []

# The spec of each DevicePool, by name.
pools: {}
#  zigbee:
#    groups:
#      - usb: [{vendor: "10c4", product: "ea60", expose: [tty], mountPath: /dev/zigbee}]

# The spec of the PowerConfig, and of each PowerProfile by name. They need components.power.
powerConfig: {}
#  powerProfiles: [performance]
powerProfiles: {}
#  quiet: {shared: true, epp: power}

# Folders on the nodes. docs/distributions.md has them for k3s, RKE2, k0s, MicroK8s and CRI-O.
hostPaths:
  # The kubelet's --root-dir.
  kubelet: /var/lib/kubelet
  # This one does not follow --root-dir.
  devicePlugins: /var/lib/kubelet/device-plugins
  # Holds the container runtime's socket, containerd.sock or crio.sock, for components.runtimeSocket, power and repair.
  runtime: /run/containerd
  # Where the agent remembers its devices, and what it has changed.
  state: /var/lib/devwarden

# PEM, for components.clientCertificate. If it is empty, make the ConfigMap devwarden-extender-clients yourself.
extenderClientCA: ""

# For components.monitoring: the labels by which your Prometheus selects PodMonitors and rules.
monitoringLabels: {}

# From here on: Generated from manifests/ by `python -m manifests.generate`. Do not edit.

components:
  # cert-manager, which must be there, issues the certificates and publishes their CA, in place of the controller.
  certManager: false
  # Includes own-scheduler, and its extender serves only clients with a certificate from a CA of yours.
  clientCertificate: false
  # Includes vfio, and lets the agents create virtual functions and vGPUs. It makes them privileged.
  create: false
  # Every node offers generated devices, described by the ConfigMap, in place of its real ones.
  fakeDevices: false
  # The agents look at a tree under /var/lib/devwarden-fake in place of the host's /dev and /sys.
  fakeRoot: false
  # The agents keep a feature file, from which Node Feature Discovery labels each node with the pools that it has.
  features: false
  # Two of every Deployment, on different nodes where there are any, with disruption budgets.
  ha: false
  # The webhook listens on port 8443 of its node, for a control plane that cannot reach pods, as EKS's with an overlay.
  hostNetwork: false
  # Scraping and alerts for the Prometheus Operator, whose CRDs must be there, and a dashboard for Grafana's sidecar.
  monitoring: false
  # Closes devwarden's pods to all but admission, the extender's calls, and scrapes from namespaces labelled for that.
  networkPolicy: false
  # No bundled scheduler: the cluster's own calls the extender, as `devwarden scheduler-config` prints.
  ownScheduler: false
  # Includes runtime-socket, and lets the agents tune CPUs through sysfs and pin containers through the runtime.
  power: false
  # Includes runtime-socket, and lets the agents restart a container whose device has come back under another number.
  repair: false
  # The API server itself sends device pods to the bundled scheduler, also while the webhook is down.
  routingPolicy: false
  # Lets the agents ask the container runtime whether it has CDI. Its socket is worth root on the node.
  runtimeSocket: false
  # Lets the agents prepare devices for VMs: bind PCI functions to vfio-pci, and give USB files to virt-launcher's user.
  vfio: false

# The parts. The extender's nodeSelector and tolerations count only with components.ownScheduler.
# `devwarden PART --help` lists what extraArgs may hold, as in controller.extraArgs: [--dry-run].
plugin:
  extraArgs: []
  resources:
    requests:
      cpu: 10m
      memory: 64Mi
    limits:
      memory: 256Mi
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
  - operator: Exists

controller:
  extraArgs: []
  resources:
    requests:
      cpu: 20m
      memory: 96Mi
    limits:
      memory: 512Mi
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []

webhook:
  extraArgs: []
  resources:
    requests:
      cpu: 20m
      memory: 64Mi
    limits:
      memory: 512Mi
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []

scheduler:
  extraArgs: []
  resources:
    requests:
      cpu: 50m
      memory: 64Mi
    limits:
      memory: 2Gi
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []

extender:
  extraArgs: []
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
    limits:
      memory: 1Gi
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
