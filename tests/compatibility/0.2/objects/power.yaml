apiVersion: devwarden.io/v1alpha1
kind: PowerConfig
metadata: {name: power}
spec:
  powerNodeSelector: {power: "true"}
  powerProfiles: [performance, balance-power]
  customDevices: [example.com/cores]
  resourceDomain: power.intel.com
  reservedCPUs: 0-1
  cpuAccounting: Request
  nodeSettings:
    - nodeSelector:
        matchLabels: {radio: "true"}
        matchExpressions: [{key: site, operator: In, values: [roof]}]
      uncore: [{min: 1200, max: 2000}, {min: 2400, max: 2400, package: 1, die: 0}]
      cStates:
        - {states: {C6: false}, cpus: 4-5}
        - {states: {C1E: false}, profile: performance}
        - {states: {C6: true}, shared: true}
      reservedProfiles: {performance: 0-1}
      timeZone: Europe/Dublin
      schedule:
        - time: "22:00"
          sharedProfile: idle
          pods:
            - selector:
                matchLabels: {tier: batch}
                matchExpressions: [{key: urgent, operator: NotIn, values: ["true"]}]
              profile: balance-power
          cStates:
            - {states: {C6: true}, cpus: 4-5}
            - {states: {C6: true}, profile: radio}
            - {states: {C1: false}, shared: true}
        - {time: "06:30:15", sharedProfile: balance-power}
status:
  nodes: 1
  errors: ["node-b: the agent may not tune CPUs"]
  conditions:
    - type: Accepted
      status: "True"
      reason: Accepted
      message: it is in force
      lastTransitionTime: "2026-01-01T00:00:00Z"
      observedGeneration: 2
  lastGoodSpec: {powerProfiles: [performance]}
---
apiVersion: devwarden.io/v1alpha1
kind: PowerProfile
metadata: {name: radio-profile}
spec:
  name: radio
  min: 3000
  max: 3400
  epp: performance
  governor: performance
  cStates: {C6: false}
  capacity: 4
  nodeSelector:
    matchLabels: {radio: "true"}
    matchExpressions: [{key: site, operator: NotIn, values: [cellar]}]
status:
  errors: ["node-b: it has no governor performance"]
  conditions:
    - type: Accepted
      status: "True"
      reason: Accepted
      message: it is in force
      lastTransitionTime: "2026-01-01T00:00:00Z"
      observedGeneration: 1
  resource: power.intel.com/radio
  nodes: 1
  lastGoodSpec: {name: radio, epp: performance}
---
apiVersion: devwarden.io/v1alpha1
kind: PowerProfile
metadata: {name: idle}
spec: {min: 800, max: 1200, epp: power, shared: true}
