apiVersion: devwarden.io/v1alpha1
kind: DevicePool
metadata: {name: zigbee, generation: 2}
spec:
  resource: example.com/Zigbee_3.0
  aliases: [squat.ai/zigbee]
  nodeSelector:
    matchLabels: {site: home}
    matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [arm64]}]
  groups:
    - usb: [{vendor: "10c4", product: "ea60", serial: SN1, expose: [tty, bus], mountPath: /dev/zigbee/}]
      bundle: true
    - paths:
        - {path: "/dev/ttyACM*", mountPath: /dev/serial0, permissions: rw}
        - {path: /dev/serial, type: Mount, readOnly: true, limit: 4, optional: true}
      count: 2
  placement: Pack
  inject:
    tolerations: [{key: radio, operator: Exists, effect: NoExecute, tolerationSeconds: 60}, {key: site, value: home}]
    runtimeClassName: crun
    supplementalGroups: [20]
  health:
    probes:
      - {path: authorized, equals: "1", period: 500ms, timeout: 1s}
      - {path: /sys/class/thermal/thermal_zone0/temp, pattern: "^[0-9]+$", min: 0, max: 90000}
    flap: {changes: 4, window: 30s, hold: 10m}
  onLoss: {action: Evict, after: 5s, forceAfter: 5m, barePods: true, virtualMachines: Evict}
status:
  resource: example.com/Zigbee_3.0
  nodes: 2
  devices: 2
  total: 3
  healthy: 3
  used: 1
  free: 2
  conditions:
    - {type: Accepted, status: "True", reason: Accepted, lastTransitionTime: "2026-01-01T00:00:00Z", observedGeneration: 2}
  sharedSerials: ["10c4:ea60:0001"]
---
apiVersion: devwarden.io/v1alpha1
kind: DevicePool
metadata: {name: passthrough}
spec:
  prepare: true
  groups:
    - pci: [{vendor: "10de", device: "25b6", class: "0302", driver: nouveau, address: "0000:08:00.0"}]
status: {resource: devwarden.io/passthrough}
---
apiVersion: devwarden.io/v1alpha1
kind: DevicePool
metadata: {name: gpus}
spec:
  groups:
    - mdev: [{type: NVIDIA A2-4Q}]
    - gpu: [{vendor: "8086", device: "4905", driver: i915}]
status: {resource: devwarden.io/gpus}
---
apiVersion: devwarden.io/v1alpha1
kind: DevicePool
metadata: {name: cores}
spec:
  groups:
    - cpus: {list: "2-7,18", reserved: "18", wholeCores: true, threadsPerCore: 4, singleNumaNode: true, pin: true}
    - cpus: {isolated: true}
status: {resource: devwarden.io/cores}
---
apiVersion: devwarden.io/v1alpha1
kind: DevicePool
metadata: {name: nvidia}
spec: {resource: nvidia.com/gpu, external: true}
status:
  resource: nvidia.com/gpu
  lastGoodSpec: {resource: nvidia.com/gpu, external: true}
---
apiVersion: devwarden.io/v1alpha1
kind: DevicePool
metadata: {name: research}
spec:
  api: DRA
  telemetry: true
  namespaceSelector:
    matchLabels: {team: research}
    matchExpressions: [{key: stage, operator: NotIn, values: [trial]}]
  groups:
    - gpu: [{address: "0000:03:00.0", minMemory: 16Gi}, {minMemory: 17179869184}]
      nodeSelector:
        matchLabels: {kubernetes.io/hostname: tower}
        matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]
status:
  resource: devwarden.io/research
  withheld: 1
  warnings: ["tower: the pool gpus also offers gpu-0000:03:00.0"]
  outsideHolders: [sales/report]
  conditions:
    - {type: Served, status: "False", reason: NotServed, message: "tower: the runtime has no CDI"}
    - {type: Restricted, status: "True"}
---
apiVersion: devwarden.io/v1alpha1
kind: DevicePool
metadata: {name: functions}
spec:
  prepare: true
  groups:
    - pci: [{parent: "0000:01:00.0"}]
      create: 4
status: {resource: devwarden.io/functions}
---
apiVersion: devwarden.io/v1alpha1
kind: DevicePool
metadata: {name: vgpus}
spec:
  groups:
    - mdev: [{type: nvidia-745, parent: "0000:09:00.0"}]
      create: all
status: {resource: devwarden.io/vgpus}
---
apiVersion: devwarden.io/v1alpha1
kind: DevicePool
metadata: {name: media}
spec:
  groups:
    - pci: [{vendor: 1ac1, device: 089a, expose: [apex], mountPath: /dev/apex_0}]
    - usb: [{port: "1-2.3", expose: [dvb, block]}]
status: {resource: devwarden.io/media}
