apiVersion: devwarden.io/v1alpha1
kind: NodeDevices
metadata:
  name: node-a
  ownerReferences: [{apiVersion: v1, kind: Node, name: node-a, uid: 0b5ad3a6-5c0c-4d7e-9d0f-3f1f6f0f7c11}]
spec:
  quarantine:
    usb-10c4-ea60-SN2: {reason: drops frames, drain: true}
status:
  bootId: 7d1c9c1e-2a53-4a0b-8a55-6f1a4f6f2b10
  agentVersion: 0.2.0
  resources:
    - resource: devwarden.io/zigbee
      pool: zigbee
      serving: true
      total: 4
      healthy: 2
      used: 3
      numaFree: {"0": 1}
      unmatched: ["USB 1a86:7523: none is attached"]
      warnings: [the pool serial also offers /dev/ttyUSB0]
      sharedSerials: ["10c4:ea60:0001"]
      devices:
        - id: usb-10c4-ea60-SN1
          health: Missing
          reason: it is no longer on the node
          since: "2026-01-01T00:00:00.000Z"
          shares: 2
          fingerprint: "10c4:ea60:SN1"
          numaNode: 0
          attributes: {vendor: 10c4}
          paths: [{host: /dev/ttyUSB0, container: /dev/zigbee, mode: "0660", owner: "0:20"}]
          holders:
            - {namespace: home, name: early, container: main, uid: uid-early, shares: 2, atRisk: true}
            - namespace: home
              name: virt-launcher-vm-x
              container: compute
              uid: uid-launcher
              resource: squat.ai/zigbee
              virtualMachine: vm
              lost: {reason: it is no longer on the node, since: "2026-01-01T00:00:10.000Z"}
    - {resource: devwarden.io/vgpu, pool: vgpu, reason: registering with the kubelet, creatable: 4}
  cpuProfiles: {performance: 2-3}
  prepared: {"0000:08:00.0": true}
  summary: {devices: 2, total: 4, healthy: 2, used: 3, free: 1, reason: the node is cordoned}
---
apiVersion: devwarden.io/v1alpha1
kind: NodeDevices
metadata: {name: tower}
spec:
  quarantine:
    "0000:04:00.0": {reason: fan is failing, serial: "8d2f1c", resource: devwarden.io/research}
  released: {usb-port-1-2.3: "2026-01-01T00:05:00.000Z"}
status:
  bootId: 0c6f2b52-91de-4c0e-b1c4-5a3f0d7e8a21
  resources:
    - resource: devwarden.io/research
      pool: research
      api: DRA
      serving: true
      total: 3
      healthy: 1
      used: 2
      withheld: 1
      overlaps: {devwarden.io/gpus: 1}
      devices:
        - {id: "gpu-0000:03:00.0", health: Healthy, withheld: true, unit: "0000:03:00.0"}
        - id: "gpu-0000:05:00.0"
          health: Unhealthy
          onHold: true
          shares: 2
          holders:
            - {namespace: research, name: starting, container: main, unprepared: true}
            - namespace: research
              name: trainer
              container: main
              repaired: {reason: it came back as /dev/dri/renderD130, time: "2026-01-01T00:00:20.000Z"}
  power:
    uncore: ["package_00_die_00: 1200 to 2000 MHz"]
    otherCpus: 4-5
    scheduleEntry: "22:00"
    errors: [there is no package 1]
  created: {4 virtual functions of 0000:01:00.0: true}
  vmRuns:
    - namespace: home
      name: vm
      pod: uid-launcher
      started: "2026-01-01T00:00:00Z"
      devices: {devwarden.io/functions: ["0000:01:10.0"]}
