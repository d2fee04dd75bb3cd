apiVersion: power.intel.com/v1
kind: PowerConfig
metadata:
  name: power-config
  namespace: intel-power
spec:
  powerNodeSelector:
    feature.node.kubernetes.io/power-node: "true"
  powerProfiles:
    - performance
    - balance-power
  customDevices:
    - windriver.com/isolcpus
---
apiVersion: power.intel.com/v1
kind: PowerProfile
metadata:
  name: shared
  namespace: intel-power
spec:
  name: shared
  min: 1000
  max: 1500
  epp: power
  shared: true
  governor: powersave
---
apiVersion: power.intel.com/v1
kind: PowerWorkload
metadata:
  name: shared-du-1-workload
  namespace: intel-power
spec:
  name: shared-du-1-workload
  allCores: true
  reservedCPUs:
    - cores: [0, 1]
      powerProfile: performance
  powerNodeSelector:
    kubernetes.io/hostname: du-1
  powerProfile: shared
---
apiVersion: power.intel.com/v1
kind: CStates
metadata:
  name: du-1
  namespace: intel-power
spec:
  sharedPoolCStates:
    C6: true
  exclusivePoolCStates:
    performance:
      C6: false
  individualCoreCStates:
    "5":
      C1: false
---
apiVersion: power.intel.com/v1
kind: Uncore
metadata:
  name: du-1
  namespace: intel-power
spec:
  sysMax: 2300000
  sysMin: 1300000
  dieSelector:
    - {package: 1, die: 0, min: 1550000, max: 2400000}
---
apiVersion: power.intel.com/v1
kind: TimeOfDay
metadata:
  name: du-1
  namespace: intel-power
spec:
  timeZone: Eire
  reservedCPUs: [0, 1]
  schedule:
    - time: "22:00"
      powerProfile: shared
      pods:
        - labels:
            matchLabels: {tier: batch}
          target: balance-power
      cState:
        sharedPoolCStates: {C1: false}
    - time: "06:30:15"
      powerProfile: balance-power
