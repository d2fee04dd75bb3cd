# Generated from the types by `python -m manifests.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: devicepools.devwarden.io
  labels:
    app.kubernetes.io/name: devwarden
spec:
  group: devwarden.io
  scope: Cluster
  names:
    kind: DevicePool
    plural: devicepools
    singular: devicepool
    categories:
    - devwarden
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Resource
      type: string
      jsonPath: .status.resource
    - name: Nodes
      type: integer
      jsonPath: .status.nodes
    - name: Devices
      type: integer
      jsonPath: .status.devices
    - name: Total
      type: integer
      jsonPath: .status.total
    - name: Healthy
      type: integer
      jsonPath: .status.healthy
    - name: Used
      type: integer
      jsonPath: .status.used
    - name: Free
      type: integer
      jsonPath: .status.free
    - name: Accepted
      type: string
      jsonPath: .status.conditions[?(@.type=="Accepted")].status
    - name: Served
      type: string
      jsonPath: .status.conditions[?(@.type=="Served")].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: A set of host devices, offered to pods under one resource name.
        properties:
          metadata:
            type: object
          spec:
            type: object
            properties:
              resource:
                type: string
                description: The resource that pods ask for. Immutable; `devwarden.io/<name>` by default.
              aliases:
                type: array
                items:
                  type: string
                description: Other names, which the webhook rewrites to `resource`.
              nodeSelector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      required:
                      - key
                      - operator
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                          enum:
                          - DoesNotExist
                          - Exists
                          - In
                          - NotIn
                        values:
                          type: array
                          items:
                            type: string
                description: The nodes that offer the pool. All by default.
              groups:
                type: array
                items:
                  type: object
                  description: One kind of selector, and how its matches are shared.
                  properties:
                    paths:
                      type: array
                      items:
                        type: object
                        description: 'Device files by path. The entries of one group are zipped: each device takes one match
                          of each.'
                        required:
                        - path
                        properties:
                          path:
                            type: string
                            description: An absolute path or a Go glob (`*`, `?`, `[0-9]`, `[^0]`). Links are followed.
                          mountPath:
                            type: string
                            description: The path in the container. With a trailing `/`, the file keeps its name.
                          type:
                            type: string
                            enum:
                            - Device
                            - Mount
                            description: 'Hand over a device file, or bind-mount the path. Default: `Device`.'
                          permissions:
                            type: string
                            description: 'For a Device: any of `r`, `w` and `m`. Default: `mrw`.'
                          readOnly:
                            type: boolean
                            description: For a Mount.
                          limit:
                            type: integer
                            format: int64
                            minimum: 0
                            maximum: 50000
                            description: 'In how many of the group''s devices one match may take part. Default: `1`.'
                          optional:
                            type: boolean
                            description: Offer the device without this entry when nothing matches it.
                    usb:
                      type: array
                      items:
                        type: object
                        description: USB devices by id or by port.
                        properties:
                          vendor:
                            type: string
                            description: 'Four hex digits, quoted: `"10c4"`. Needed unless `port` is given.'
                          product:
                            type: string
                            description: Four hex digits, quoted. Needed unless `port` is given.
                          serial:
                            type: string
                            description: The exact serial number, quoted. Empty matches any.
                          port:
                            type: string
                            description: 'Where it is plugged in, quoted: `"1-2.3"`. Empty matches any.'
                          expose:
                            type: array
                            items:
                              type: string
                            description: Hand over its files of these classes, such as `tty`, `dvb` or `block`. By default
                              only `bus`.
                          mountPath:
                            type: string
                            description: The path in the container. With a trailing `/`, files keep their names.
                    pci:
                      type: array
                      items:
                        type: object
                        description: PCI functions, for VFIO unless `expose` is given. Every other field that is given must
                          match.
                        properties:
                          vendor:
                            type: string
                            description: Four hex digits, quoted.
                          device:
                            type: string
                            description: Four hex digits, quoted.
                          class:
                            type: string
                            description: 'The first two, four or six hex digits of the class: `"0300"`.'
                          driver:
                            type: string
                            description: The driver that the function is bound to.
                          address:
                            type: string
                            description: As in `"0000:08:00.2"`.
                          parent:
                            type: string
                            description: Only the virtual functions of the physical function at this address.
                          expose:
                            type: array
                            items:
                              type: string
                            description: Leave it on its own driver, and hand over its files of these classes, such as `accel`
                              or `apex`.
                          mountPath:
                            type: string
                            description: 'With `expose`: the path in the container, as for `usb`.'
                    mdev:
                      type: array
                      items:
                        type: object
                        description: Mediated devices and vGPUs.
                        required:
                        - type
                        properties:
                          type:
                            type: string
                            description: The type's name (`NVIDIA A2-4Q`) or its id (`nvidia-745`).
                          parent:
                            type: string
                            description: Only those on the card at this address, or on its virtual functions.
                    gpu:
                      type: array
                      items:
                        type: object
                        description: GPUs. Every field that is given must match; an empty selector matches all that can render
                          or compute.
                        properties:
                          vendor:
                            type: string
                            description: Four hex digits, quoted.
                          device:
                            type: string
                            description: Four hex digits, quoted.
                          driver:
                            type: string
                            description: As in `i915`, `xe` or `amdgpu`.
                          address:
                            type: string
                            description: As in `"0000:03:00.0"`, or on a board `fb000000.gpu`.
                          minMemory:
                            x-kubernetes-int-or-string: true
                            description: 'The least memory of its own that it must have: `16Gi`.'
                    cpus:
                      type: object
                      description: CPUs as devices. Their ids are the CPU numbers.
                      properties:
                        isolated:
                          type: boolean
                          description: Offer the CPUs that the kernel isolates.
                        list:
                          type: string
                          description: 'Offer these CPUs: `"2-7,18"`.'
                        reserved:
                          type: string
                          description: Never offer these CPUs.
                        wholeCores:
                          type: boolean
                          description: Refuse a request that would split a core between containers.
                        threadsPerCore:
                          type: integer
                          format: int64
                          minimum: 1
                          maximum: 8
                          description: 'For `wholeCores`: a request is a multiple of this. Default: `2`.'
                        singleNumaNode:
                          type: boolean
                          description: Serve the whole pod, of all its pools, from one NUMA node.
                        pin:
                          type: boolean
                          description: Confine each container to its CPUs. Needs the `power` overlay.
                      nullable: true
                    count:
                      type: integer
                      format: int64
                      minimum: 0
                      maximum: 50000
                      description: 'Shares per device: how many containers may hold it at once. Default: `1`.'
                    bundle:
                      type: boolean
                      description: 'For `usb`: all matches together are one device.'
                    nodeSelector:
                      type: object
                      properties:
                        matchLabels:
                          type: object
                          additionalProperties:
                            type: string
                        matchExpressions:
                          type: array
                          items:
                            type: object
                            required:
                            - key
                            - operator
                            properties:
                              key:
                                type: string
                              operator:
                                type: string
                                enum:
                                - DoesNotExist
                                - Exists
                                - In
                                - NotIn
                              values:
                                type: array
                                items:
                                  type: string
                      description: The nodes where this group applies. All by default.
                    create:
                      x-kubernetes-int-or-string: true
                      description: 'For `pci` and `mdev`: how many virtual functions or vGPUs each matching card should have,
                        as a number or `all`. Needs the `create` component.'
                description: What to offer. Groups add up.
              api:
                type: string
                enum:
                - DRA
                - DevicePlugin
                description: 'How the kubelet is served. `DRA` needs Kubernetes 1.34 and CDI. Default: `DevicePlugin`.'
              external:
                type: boolean
                description: Another plugin serves `resource`. There are no groups.
              placement:
                type: string
                enum:
                - Pack
                - Spread
                description: 'Across nodes, and across a node''s shared devices. Default: `Spread`.'
              prepare:
                type: boolean
                description: Ready `pci` and `usb` devices for VMs. Needs the `vfio` overlay.
              inject:
                type: object
                description: What the webhook adds to each pod that asks for the pool.
                properties:
                  tolerations:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                          enum:
                          - Equal
                          - Exists
                          description: 'Default: `Equal`.'
                        value:
                          type: string
                        effect:
                          type: string
                          enum:
                          - ''
                          - NoExecute
                          - NoSchedule
                          - PreferNoSchedule
                        tolerationSeconds:
                          type: integer
                          format: int64
                          nullable: true
                  runtimeClassName:
                    type: string
                    nullable: true
                    description: Set unless the pod names its own.
                  supplementalGroups:
                    type: array
                    items:
                      type: integer
                      format: int64
                    description: Group ids that let a non-root user open the files.
              health:
                type: object
                properties:
                  probes:
                    type: array
                    items:
                      type: object
                      description: A file whose content says that a device works. With no comparison, it need only be readable.
                        A device file need only exist, since the agent's pod may not open it.
                      required:
                      - path
                      properties:
                        path:
                          type: string
                          description: Under `/sys` or `/dev`, or relative to the device's sysfs folder.
                        equals:
                          type: string
                          nullable: true
                          description: The content, less surrounding white space.
                        pattern:
                          type: string
                          nullable: true
                          description: A Python regular expression that is found in the content within 0.5 s.
                        min:
                          type: number
                          nullable: true
                          description: The lowest good number.
                        max:
                          type: number
                          nullable: true
                          description: The highest good number.
                        period:
                          type: string
                          pattern: ^(?:([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h)){1,4}$
                          description: 'How often to read it. Default: `2s`.'
                        timeout:
                          type: string
                          pattern: ^(?:([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h)){1,4}$
                          description: 'A read that takes longer makes the device Unhealthy, and evicts nothing. Default:
                            `2s`.'
                  flap:
                    type: object
                    description: If this is left out, `changes` is 20.
                    properties:
                      changes:
                        type: integer
                        format: int64
                        minimum: 0
                        maximum: 1000
                        description: 'How many changes of health are too many. 0 turns it off. Default: `6`.'
                      window:
                        type: string
                        pattern: ^(?:([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h)){1,4}$
                        description: 'Default: `1m`.'
                      hold:
                        type: string
                        pattern: ^(?:([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h)){1,4}$
                        description: 'Default: `5m`.'
              onLoss:
                type: object
                description: What happens to the holders of a device that is gone or broken.
                properties:
                  action:
                    type: string
                    enum:
                    - Evict
                    - Report
                    description: '`Evict` by default; `Report` for an external pool.'
                  after:
                    type: string
                    pattern: ^(?:([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h)){1,4}$
                    description: 'The grace period. Default: `10s`.'
                  forceAfter:
                    type: string
                    pattern: ^(?:([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h)){1,4}$
                    nullable: true
                    description: Delete a pod that is still there this long after the loss.
                  barePods:
                    type: boolean
                    description: Also evict pods that nothing will replace, and VMs that nothing will start again.
                  virtualMachines:
                    type: string
                    enum:
                    - Evict
                    - Report
                    description: 'What happens to KubeVirt VMs. Default: `Report`.'
              namespaceSelector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      required:
                      - key
                      - operator
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                          enum:
                          - DoesNotExist
                          - Exists
                          - In
                          - NotIn
                        values:
                          type: array
                          items:
                            type: string
                description: The namespaces that may use it. All by default.
              telemetry:
                type: boolean
                description: Report each GPU's load, memory and temperature as metrics.
          status:
            type: object
            properties:
              resource:
                type: string
                description: The resource that the pool is served as.
              nodes:
                type: integer
                format: int64
                description: Nodes that have a device of the pool.
              devices:
                type: integer
                format: int64
                description: Physical devices.
              total:
                type: integer
                format: int64
                description: Shares, in any health.
              healthy:
                type: integer
                format: int64
                description: Shares that are in service.
              used:
                type: integer
                format: int64
                description: Shares that pods hold.
              withheld:
                type: integer
                format: int64
                description: Healthy shares whose device is held through another pool.
              free:
                type: integer
                format: int64
                description: Shares on which a pod would be scheduled now.
              conditions:
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
                      nullable: true
                    observedGeneration:
                      type: integer
                      format: int64
                description: '`Accepted` is false for a bad edit, `Served` if a node cannot serve a DRA pool, and `Restricted`
                  until its `namespaceSelector` is enforced. Each says why.'
              warnings:
                type: array
                items:
                  type: string
                description: The nodes' five commonest warnings, and why they find nothing if none has a device.
              lastGoodSpec:
                type: object
                properties:
                  resource:
                    type: string
                    description: The resource that pods ask for. Immutable; `devwarden.io/<name>` by default.
                  aliases:
                    type: array
                    items:
                      type: string
                    description: Other names, which the webhook rewrites to `resource`.
                  nodeSelector:
                    type: object
                    properties:
                      matchLabels:
                        type: object
                        additionalProperties:
                          type: string
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          required:
                          - key
                          - operator
                          properties:
                            key:
                              type: string
                            operator:
                              type: string
                              enum:
                              - DoesNotExist
                              - Exists
                              - In
                              - NotIn
                            values:
                              type: array
                              items:
                                type: string
                    description: The nodes that offer the pool. All by default.
                  groups:
                    type: array
                    items:
                      type: object
                      description: One kind of selector, and how its matches are shared.
                      properties:
                        paths:
                          type: array
                          items:
                            type: object
                            description: 'Device files by path. The entries of one group are zipped: each device takes one
                              match of each.'
                            required:
                            - path
                            properties:
                              path:
                                type: string
                                description: An absolute path or a Go glob (`*`, `?`, `[0-9]`, `[^0]`). Links are followed.
                              mountPath:
                                type: string
                                description: The path in the container. With a trailing `/`, the file keeps its name.
                              type:
                                type: string
                                enum:
                                - Device
                                - Mount
                                description: 'Hand over a device file, or bind-mount the path. Default: `Device`.'
                              permissions:
                                type: string
                                description: 'For a Device: any of `r`, `w` and `m`. Default: `mrw`.'
                              readOnly:
                                type: boolean
                                description: For a Mount.
                              limit:
                                type: integer
                                format: int64
                                minimum: 0
                                maximum: 50000
                                description: 'In how many of the group''s devices one match may take part. Default: `1`.'
                              optional:
                                type: boolean
                                description: Offer the device without this entry when nothing matches it.
                        usb:
                          type: array
                          items:
                            type: object
                            description: USB devices by id or by port.
                            properties:
                              vendor:
                                type: string
                                description: 'Four hex digits, quoted: `"10c4"`. Needed unless `port` is given.'
                              product:
                                type: string
                                description: Four hex digits, quoted. Needed unless `port` is given.
                              serial:
                                type: string
                                description: The exact serial number, quoted. Empty matches any.
                              port:
                                type: string
                                description: 'Where it is plugged in, quoted: `"1-2.3"`. Empty matches any.'
                              expose:
                                type: array
                                items:
                                  type: string
                                description: Hand over its files of these classes, such as `tty`, `dvb` or `block`. By default
                                  only `bus`.
                              mountPath:
                                type: string
                                description: The path in the container. With a trailing `/`, files keep their names.
                        pci:
                          type: array
                          items:
                            type: object
                            description: PCI functions, for VFIO unless `expose` is given. Every other field that is given
                              must match.
                            properties:
                              vendor:
                                type: string
                                description: Four hex digits, quoted.
                              device:
                                type: string
                                description: Four hex digits, quoted.
                              class:
                                type: string
                                description: 'The first two, four or six hex digits of the class: `"0300"`.'
                              driver:
                                type: string
                                description: The driver that the function is bound to.
                              address:
                                type: string
                                description: As in `"0000:08:00.2"`.
                              parent:
                                type: string
                                description: Only the virtual functions of the physical function at this address.
                              expose:
                                type: array
                                items:
                                  type: string
                                description: Leave it on its own driver, and hand over its files of these classes, such as
                                  `accel` or `apex`.
                              mountPath:
                                type: string
                                description: 'With `expose`: the path in the container, as for `usb`.'
                        mdev:
                          type: array
                          items:
                            type: object
                            description: Mediated devices and vGPUs.
                            required:
                            - type
                            properties:
                              type:
                                type: string
                                description: The type's name (`NVIDIA A2-4Q`) or its id (`nvidia-745`).
                              parent:
                                type: string
                                description: Only those on the card at this address, or on its virtual functions.
                        gpu:
                          type: array
                          items:
                            type: object
                            description: GPUs. Every field that is given must match; an empty selector matches all that can
                              render or compute.
                            properties:
                              vendor:
                                type: string
                                description: Four hex digits, quoted.
                              device:
                                type: string
                                description: Four hex digits, quoted.
                              driver:
                                type: string
                                description: As in `i915`, `xe` or `amdgpu`.
                              address:
                                type: string
                                description: As in `"0000:03:00.0"`, or on a board `fb000000.gpu`.
                              minMemory:
                                x-kubernetes-int-or-string: true
                                description: 'The least memory of its own that it must have: `16Gi`.'
                        cpus:
                          type: object
                          description: CPUs as devices. Their ids are the CPU numbers.
                          properties:
                            isolated:
                              type: boolean
                              description: Offer the CPUs that the kernel isolates.
                            list:
                              type: string
                              description: 'Offer these CPUs: `"2-7,18"`.'
                            reserved:
                              type: string
                              description: Never offer these CPUs.
                            wholeCores:
                              type: boolean
                              description: Refuse a request that would split a core between containers.
                            threadsPerCore:
                              type: integer
                              format: int64
                              minimum: 1
                              maximum: 8
                              description: 'For `wholeCores`: a request is a multiple of this. Default: `2`.'
                            singleNumaNode:
                              type: boolean
                              description: Serve the whole pod, of all its pools, from one NUMA node.
                            pin:
                              type: boolean
                              description: Confine each container to its CPUs. Needs the `power` overlay.
                          nullable: true
                        count:
                          type: integer
                          format: int64
                          minimum: 0
                          maximum: 50000
                          description: 'Shares per device: how many containers may hold it at once. Default: `1`.'
                        bundle:
                          type: boolean
                          description: 'For `usb`: all matches together are one device.'
                        nodeSelector:
                          type: object
                          properties:
                            matchLabels:
                              type: object
                              additionalProperties:
                                type: string
                            matchExpressions:
                              type: array
                              items:
                                type: object
                                required:
                                - key
                                - operator
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                    enum:
                                    - DoesNotExist
                                    - Exists
                                    - In
                                    - NotIn
                                  values:
                                    type: array
                                    items:
                                      type: string
                          description: The nodes where this group applies. All by default.
                        create:
                          x-kubernetes-int-or-string: true
                          description: 'For `pci` and `mdev`: how many virtual functions or vGPUs each matching card should
                            have, as a number or `all`. Needs the `create` component.'
                    description: What to offer. Groups add up.
                  api:
                    type: string
                    enum:
                    - DRA
                    - DevicePlugin
                    description: 'How the kubelet is served. `DRA` needs Kubernetes 1.34 and CDI. Default: `DevicePlugin`.'
                  external:
                    type: boolean
                    description: Another plugin serves `resource`. There are no groups.
                  placement:
                    type: string
                    enum:
                    - Pack
                    - Spread
                    description: 'Across nodes, and across a node''s shared devices. Default: `Spread`.'
                  prepare:
                    type: boolean
                    description: Ready `pci` and `usb` devices for VMs. Needs the `vfio` overlay.
                  inject:
                    type: object
                    description: What the webhook adds to each pod that asks for the pool.
                    properties:
                      tolerations:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              type: string
                            operator:
                              type: string
                              enum:
                              - Equal
                              - Exists
                              description: 'Default: `Equal`.'
                            value:
                              type: string
                            effect:
                              type: string
                              enum:
                              - ''
                              - NoExecute
                              - NoSchedule
                              - PreferNoSchedule
                            tolerationSeconds:
                              type: integer
                              format: int64
                              nullable: true
                      runtimeClassName:
                        type: string
                        nullable: true
                        description: Set unless the pod names its own.
                      supplementalGroups:
                        type: array
                        items:
                          type: integer
                          format: int64
                        description: Group ids that let a non-root user open the files.
                  health:
                    type: object
                    properties:
                      probes:
                        type: array
                        items:
                          type: object
                          description: A file whose content says that a device works. With no comparison, it need only be
                            readable. A device file need only exist, since the agent's pod may not open it.
                          required:
                          - path
                          properties:
                            path:
                              type: string
                              description: Under `/sys` or `/dev`, or relative to the device's sysfs folder.
                            equals:
                              type: string
                              nullable: true
                              description: The content, less surrounding white space.
                            pattern:
                              type: string
                              nullable: true
                              description: A Python regular expression that is found in the content within 0.5 s.
                            min:
                              type: number
                              nullable: true
                              description: The lowest good number.
                            max:
                              type: number
                              nullable: true
                              description: The highest good number.
                            period:
                              type: string
                              pattern: ^(?:([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h)){1,4}$
                              description: 'How often to read it. Default: `2s`.'
                            timeout:
                              type: string
                              pattern: ^(?:([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h)){1,4}$
                              description: 'A read that takes longer makes the device Unhealthy, and evicts nothing. Default:
                                `2s`.'
                      flap:
                        type: object
                        description: If this is left out, `changes` is 20.
                        properties:
                          changes:
                            type: integer
                            format: int64
                            minimum: 0
                            maximum: 1000
                            description: 'How many changes of health are too many. 0 turns it off. Default: `6`.'
                          window:
                            type: string
                            pattern: ^(?:([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h)){1,4}$
                            description: 'Default: `1m`.'
                          hold:
                            type: string
                            pattern: ^(?:([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h)){1,4}$
                            description: 'Default: `5m`.'
                  onLoss:
                    type: object
                    description: What happens to the holders of a device that is gone or broken.
                    properties:
                      action:
                        type: string
                        enum:
                        - Evict
                        - Report
                        description: '`Evict` by default; `Report` for an external pool.'
                      after:
                        type: string
                        pattern: ^(?:([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h)){1,4}$
                        description: 'The grace period. Default: `10s`.'
                      forceAfter:
                        type: string
                        pattern: ^(?:([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h)){1,4}$
                        nullable: true
                        description: Delete a pod that is still there this long after the loss.
                      barePods:
                        type: boolean
                        description: Also evict pods that nothing will replace, and VMs that nothing will start again.
                      virtualMachines:
                        type: string
                        enum:
                        - Evict
                        - Report
                        description: 'What happens to KubeVirt VMs. Default: `Report`.'
                  namespaceSelector:
                    type: object
                    properties:
                      matchLabels:
                        type: object
                        additionalProperties:
                          type: string
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          required:
                          - key
                          - operator
                          properties:
                            key:
                              type: string
                            operator:
                              type: string
                              enum:
                              - DoesNotExist
                              - Exists
                              - In
                              - NotIn
                            values:
                              type: array
                              items:
                                type: string
                    description: The namespaces that may use it. All by default.
                  telemetry:
                    type: boolean
                    description: Report each GPU's load, memory and temperature as metrics.
                nullable: true
                description: What is served while `spec` has a mistake.
              sharedSerials:
                type: array
                items:
                  type: string
                description: Serial numbers that have been seen on two devices at once.
              outsideHolders:
                type: array
                items:
                  type: string
                description: Up to 20 holders that `namespaceSelector` leaves out.
          apiVersion:
            type: string
          kind:
            type: string
        x-kubernetes-validations:
        - rule: '(self.?spec.?resource.orValue('''') != '''' ? self.spec.resource : ''devwarden.io/'' + self.metadata.name)
            == (oldSelf.?spec.?resource.orValue('''') != '''' ? oldSelf.spec.resource : ''devwarden.io/'' + oldSelf.metadata.name)'
          fieldPath: .spec.resource
          message: 'is immutable, because pods hold devices under it: add an alias, or make a new pool'
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodedevices.devwarden.io
  labels:
    app.kubernetes.io/name: devwarden
spec:
  group: devwarden.io
  scope: Cluster
  names:
    kind: NodeDevices
    plural: nodedevices
    singular: nodedevices
    categories:
    - devwarden
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Devices
      type: integer
      jsonPath: .status.summary.devices
    - name: Total
      type: integer
      jsonPath: .status.summary.total
    - name: Healthy
      type: integer
      jsonPath: .status.summary.healthy
    - name: Used
      type: integer
      jsonPath: .status.summary.used
    - name: Free
      type: integer
      jsonPath: .status.summary.free
    - name: Reason
      type: string
      jsonPath: .status.summary.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: The devices of the Node with the same name.
        properties:
          metadata:
            type: object
          spec:
            type: object
            properties:
              quarantine:
                type: object
                additionalProperties:
                  type: object
                  description: Takes a device out of service in every pool of this node.
                  properties:
                    reason:
                      type: string
                      description: Why, for whoever finds it.
                    drain:
                      type: boolean
                      description: Also move its holders.
                    serial:
                      type: string
                      description: The card's serial number, by which it is recognised in any slot of this node.
                    resource:
                      type: string
                      description: The resource under which it is listed while it is unplugged.
                description: By device id, or by the address of a card.
              released:
                type: object
                additionalProperties:
                  type: string
                description: 'By device id: any new value, such as the time, lifts a flap hold.'
          status:
            type: object
            properties:
              bootId:
                type: string
                description: The report counts only while this is the Node's.
              agentVersion:
                type: string
              resources:
                type: array
                items:
                  type: object
                  required:
                  - resource
                  properties:
                    resource:
                      type: string
                    pool:
                      type: string
                    api:
                      type: string
                      enum:
                      - DRA
                      - DevicePlugin
                      description: 'How the agent serves it. Default: `DevicePlugin`.'
                    serving:
                      type: boolean
                      description: The kubelet has this list.
                    total:
                      type: integer
                      format: int64
                      description: Shares, in any health.
                    healthy:
                      type: integer
                      format: int64
                      description: Shares that are offered to the kubelet.
                    used:
                      type: integer
                      format: int64
                      description: Shares that pods hold, of dead devices too.
                    numaFree:
                      type: object
                      additionalProperties:
                        type: integer
                        format: int64
                      description: Healthy shares that nobody holds, by NUMA node.
                    numaHealthy:
                      type: object
                      additionalProperties:
                        type: integer
                        format: int64
                      description: Healthy shares, held or not, by NUMA node.
                    withheld:
                      type: integer
                      format: int64
                      description: Shares that work, but whose device is held through another pool.
                    overlaps:
                      type: object
                      additionalProperties:
                        type: integer
                        format: int64
                      description: 'By resource: how many of these devices its holders can take away.'
                    reason:
                      type: string
                      description: Why the kubelet is not being served.
                    unmatched:
                      type: array
                      items:
                        type: string
                      description: Each selector that matched nothing, and why.
                    warnings:
                      type: array
                      items:
                        type: string
                    creatable:
                      type: integer
                      format: int64
                      description: How many more vGPUs or virtual functions could be created.
                    sharedSerials:
                      type: array
                      items:
                        type: string
                      description: Serials that this node has seen on two devices at once.
                    devices:
                      type: array
                      items:
                        type: object
                        required:
                        - id
                        - health
                        properties:
                          id:
                            type: string
                          health:
                            type: string
                            enum:
                            - Healthy
                            - Missing
                            - Quarantined
                            - Unhealthy
                          reason:
                            type: string
                          since:
                            type: string
                            description: When `health` last changed.
                          onHold:
                            type: boolean
                            description: It has flapped, and is held out of service.
                          withheld:
                            type: boolean
                            description: It works, but is held through another pool, and so is not offered.
                          shares:
                            type: integer
                            format: int64
                            description: 'Default: `1`.'
                          fingerprint:
                            type: string
                            description: '`vendor:product:serial`, where that tells the device from all others.'
                          numaNode:
                            type: integer
                            format: int64
                            nullable: true
                          attributes:
                            type: object
                            additionalProperties:
                              type: string
                          paths:
                            type: array
                            items:
                              type: object
                              required:
                              - host
                              - container
                              properties:
                                host:
                                  type: string
                                container:
                                  type: string
                                mode:
                                  type: string
                                  description: Permission bits, in octal.
                                owner:
                                  type: string
                                  description: '`uid:gid`.'
                          holders:
                            type: array
                            items:
                              type: object
                              description: A container that the kubelet has given the device to.
                              required:
                              - namespace
                              - name
                              - container
                              properties:
                                namespace:
                                  type: string
                                name:
                                  type: string
                                container:
                                  type: string
                                uid:
                                  type: string
                                  description: The pod's. Empty until the kubelet has reported the pod's start.
                                shares:
                                  type: integer
                                  format: int64
                                  description: 'Default: `1`.'
                                resource:
                                  type: string
                                  description: The name that it holds the device under, if not the pool's.
                                virtualMachine:
                                  type: string
                                  description: The KubeVirt VM that this pod runs, in the same namespace.
                                unprepared:
                                  type: boolean
                                  description: Its claim is allocated, and the kubelet has yet to have it prepared.
                                atRisk:
                                  type: boolean
                                  description: The grace period is running.
                                lost:
                                  type: object
                                  required:
                                  - reason
                                  - since
                                  properties:
                                    reason:
                                      type: string
                                    since:
                                      type: string
                                  nullable: true
                                  description: The grace period is over. The controller acts on this mark.
                                repaired:
                                  type: object
                                  description: The last time that it was repaired in place.
                                  required:
                                  - reason
                                  - time
                                  properties:
                                    reason:
                                      type: string
                                    time:
                                      type: string
                                  nullable: true
                          unit:
                            type: string
                            description: Set if another pool offers it too. Entries with the same value are one device.
              cpuProfiles:
                type: object
                additionalProperties:
                  type: string
                description: The CPUs that each power profile is applied to.
              power:
                type: object
                description: What has become of the PowerConfig's `nodeSettings` here.
                properties:
                  uncore:
                    type: array
                    items:
                      type: string
                    description: Each die that is tuned, with its frequencies.
                  otherCpus:
                    type: string
                    description: The CPUs that are changed and have no profile, as with only C-states.
                  scheduleEntry:
                    type: string
                    description: The time of the entry that came last.
                  errors:
                    type: array
                    items:
                      type: string
                nullable: true
              prepared:
                type: object
                additionalProperties:
                  type: boolean
                description: The PCI functions and USB files to put back; true if a pod holds it.
              created:
                type: object
                additionalProperties:
                  type: boolean
                description: The virtual functions and vGPUs to remove; true if in use.
              vmRuns:
                type: array
                items:
                  type: object
                  description: What a VM's launcher held, for a controller that was down while it ran.
                  required:
                  - namespace
                  - name
                  - pod
                  - started
                  - devices
                  properties:
                    namespace:
                      type: string
                    name:
                      type: string
                    pod:
                      type: string
                      description: The launcher's UID.
                    started:
                      type: string
                      description: When the launcher was created.
                    devices:
                      type: object
                      additionalProperties:
                        type: array
                        items:
                          type: string
                      description: Their ids, by resource.
                description: The last run here of each VM that lately held a device.
              summary:
                type: object
                description: The node's totals. The controller writes them, so that they are right when the agent is dead.
                properties:
                  devices:
                    type: integer
                    format: int64
                  total:
                    type: integer
                    format: int64
                  healthy:
                    type: integer
                    format: int64
                  used:
                    type: integer
                    format: int64
                  free:
                    type: integer
                    format: int64
                  reason:
                    type: string
                    description: Why nothing is free here, whatever the devices' health.
                nullable: true
          apiVersion:
            type: string
          kind:
            type: string
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: powerconfigs.devwarden.io
  labels:
    app.kubernetes.io/name: devwarden
spec:
  group: devwarden.io
  scope: Cluster
  names:
    kind: PowerConfig
    plural: powerconfigs
    singular: powerconfig
    categories:
    - devwarden
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Nodes
      type: integer
      jsonPath: .status.nodes
    - name: Accepted
      type: string
      jsonPath: .status.conditions[?(@.type=="Accepted")].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Turns power profiles on. Of several, the oldest counts.
        properties:
          metadata:
            type: object
          spec:
            type: object
            properties:
              powerNodeSelector:
                type: object
                additionalProperties:
                  type: string
                description: The labels of the nodes to tune. All by default.
              powerProfiles:
                type: array
                items:
                  type: string
                description: The built-in profiles to serve.
              customDevices:
                type: array
                items:
                  type: string
                description: Resources whose devices are CPUs, with their numbers as ids.
              resourceDomain:
                type: string
                description: 'Each profile is served as `<resourceDomain>/<profile>`. Default: `power.devwarden.io`.'
              reservedCPUs:
                type: string
                description: 'CPUs that neither pods nor a shared profile tune: `"0-1,16-17"`.'
              cpuAccounting:
                type: string
                enum:
                - None
                - Request
                description: '`Request` adds a container''s custom devices to its `cpu` request. Default: `None`.'
              nodeSettings:
                type: array
                items:
                  type: object
                  properties:
                    nodeSelector:
                      type: object
                      properties:
                        matchLabels:
                          type: object
                          additionalProperties:
                            type: string
                        matchExpressions:
                          type: array
                          items:
                            type: object
                            required:
                            - key
                            - operator
                            properties:
                              key:
                                type: string
                              operator:
                                type: string
                                enum:
                                - DoesNotExist
                                - Exists
                                - In
                                - NotIn
                              values:
                                type: array
                                items:
                                  type: string
                      description: Narrows the PowerConfig's nodes.
                    uncore:
                      type: array
                      items:
                        type: object
                        required:
                        - min
                        - max
                        properties:
                          min:
                            type: integer
                            format: int64
                            description: 'The lowest frequency, in MHz: a multiple of 100.'
                          max:
                            type: integer
                            format: int64
                            description: 'The highest frequency, in MHz: a multiple of 100.'
                          package:
                            type: integer
                            format: int64
                            nullable: true
                            description: Every package by default.
                          die:
                            type: integer
                            format: int64
                            nullable: true
                            description: Every die of the package by default.
                      description: A rule for a die beats one for its package, then one for all.
                    cStates:
                      type: array
                      items:
                        type: object
                        description: Gives exactly one of `cpus`, `profile` and `shared`.
                        required:
                        - states
                        properties:
                          states:
                            type: object
                            additionalProperties:
                              type: boolean
                            description: Whether each named idle state is enabled. Others are left alone.
                          cpus:
                            type: string
                            description: 'For these CPUs, reserved ones too: `"5,8-9"`.'
                          profile:
                            type: string
                            description: For the CPUs that containers hold with this profile.
                          shared:
                            type: boolean
                            description: For each unreserved CPU that no container holds with a profile.
                      description: A CPU follows one rule, in place of its profile's `cStates`.
                    reservedProfiles:
                      type: object
                      additionalProperties:
                        type: string
                      description: 'By profile: the reserved CPUs that get it all the same.'
                    timeZone:
                      type: string
                      description: 'Of the schedule, such as `Europe/Dublin`. Default: `UTC`.'
                    schedule:
                      type: array
                      items:
                        type: object
                        description: Each thing that it sets holds until another entry sets it.
                        required:
                        - time
                        properties:
                          time:
                            type: string
                            description: 'Of each day, in `timeZone`: `"22:00"` or `"22:00:30"`.'
                          sharedProfile:
                            type: string
                            description: The profile for each unreserved CPU that has no other.
                          pods:
                            type: array
                            items:
                              type: object
                              required:
                              - selector
                              - profile
                              properties:
                                selector:
                                  type: object
                                  properties:
                                    matchLabels:
                                      type: object
                                      additionalProperties:
                                        type: string
                                    matchExpressions:
                                      type: array
                                      items:
                                        type: object
                                        required:
                                        - key
                                        - operator
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                            enum:
                                            - DoesNotExist
                                            - Exists
                                            - In
                                            - NotIn
                                          values:
                                            type: array
                                            items:
                                              type: string
                                  description: The pods, of those that hold a profile.
                                profile:
                                  type: string
                                  description: What their CPUs get in its place.
                          cStates:
                            type: array
                            items:
                              type: object
                              description: Gives exactly one of `cpus`, `profile` and `shared`.
                              required:
                              - states
                              properties:
                                states:
                                  type: object
                                  additionalProperties:
                                    type: boolean
                                  description: Whether each named idle state is enabled. Others are left alone.
                                cpus:
                                  type: string
                                  description: 'For these CPUs, reserved ones too: `"5,8-9"`.'
                                profile:
                                  type: string
                                  description: For the CPUs that containers hold with this profile.
                                shared:
                                  type: boolean
                                  description: For each unreserved CPU that no container holds with a profile.
                            description: A CPU follows one rule, in place of its profile's `cStates`.
                description: A node takes each setting from the first entry that selects it and has that.
          status:
            type: object
            properties:
              nodes:
                type: integer
                format: int64
                description: Nodes that offer or apply a profile.
              errors:
                type: array
                items:
                  type: string
                description: What keeps it from being applied, and where.
              conditions:
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
                      nullable: true
                    observedGeneration:
                      type: integer
                      format: int64
                description: '`Accepted` is false, with the reason, for a bad edit.'
              lastGoodSpec:
                type: object
                properties:
                  powerNodeSelector:
                    type: object
                    additionalProperties:
                      type: string
                    description: The labels of the nodes to tune. All by default.
                  powerProfiles:
                    type: array
                    items:
                      type: string
                    description: The built-in profiles to serve.
                  customDevices:
                    type: array
                    items:
                      type: string
                    description: Resources whose devices are CPUs, with their numbers as ids.
                  resourceDomain:
                    type: string
                    description: 'Each profile is served as `<resourceDomain>/<profile>`. Default: `power.devwarden.io`.'
                  reservedCPUs:
                    type: string
                    description: 'CPUs that neither pods nor a shared profile tune: `"0-1,16-17"`.'
                  cpuAccounting:
                    type: string
                    enum:
                    - None
                    - Request
                    description: '`Request` adds a container''s custom devices to its `cpu` request. Default: `None`.'
                  nodeSettings:
                    type: array
                    items:
                      type: object
                      properties:
                        nodeSelector:
                          type: object
                          properties:
                            matchLabels:
                              type: object
                              additionalProperties:
                                type: string
                            matchExpressions:
                              type: array
                              items:
                                type: object
                                required:
                                - key
                                - operator
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                    enum:
                                    - DoesNotExist
                                    - Exists
                                    - In
                                    - NotIn
                                  values:
                                    type: array
                                    items:
                                      type: string
                          description: Narrows the PowerConfig's nodes.
                        uncore:
                          type: array
                          items:
                            type: object
                            required:
                            - min
                            - max
                            properties:
                              min:
                                type: integer
                                format: int64
                                description: 'The lowest frequency, in MHz: a multiple of 100.'
                              max:
                                type: integer
                                format: int64
                                description: 'The highest frequency, in MHz: a multiple of 100.'
                              package:
                                type: integer
                                format: int64
                                nullable: true
                                description: Every package by default.
                              die:
                                type: integer
                                format: int64
                                nullable: true
                                description: Every die of the package by default.
                          description: A rule for a die beats one for its package, then one for all.
                        cStates:
                          type: array
                          items:
                            type: object
                            description: Gives exactly one of `cpus`, `profile` and `shared`.
                            required:
                            - states
                            properties:
                              states:
                                type: object
                                additionalProperties:
                                  type: boolean
                                description: Whether each named idle state is enabled. Others are left alone.
                              cpus:
                                type: string
                                description: 'For these CPUs, reserved ones too: `"5,8-9"`.'
                              profile:
                                type: string
                                description: For the CPUs that containers hold with this profile.
                              shared:
                                type: boolean
                                description: For each unreserved CPU that no container holds with a profile.
                          description: A CPU follows one rule, in place of its profile's `cStates`.
                        reservedProfiles:
                          type: object
                          additionalProperties:
                            type: string
                          description: 'By profile: the reserved CPUs that get it all the same.'
                        timeZone:
                          type: string
                          description: 'Of the schedule, such as `Europe/Dublin`. Default: `UTC`.'
                        schedule:
                          type: array
                          items:
                            type: object
                            description: Each thing that it sets holds until another entry sets it.
                            required:
                            - time
                            properties:
                              time:
                                type: string
                                description: 'Of each day, in `timeZone`: `"22:00"` or `"22:00:30"`.'
                              sharedProfile:
                                type: string
                                description: The profile for each unreserved CPU that has no other.
                              pods:
                                type: array
                                items:
                                  type: object
                                  required:
                                  - selector
                                  - profile
                                  properties:
                                    selector:
                                      type: object
                                      properties:
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            required:
                                            - key
                                            - operator
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                                enum:
                                                - DoesNotExist
                                                - Exists
                                                - In
                                                - NotIn
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                      description: The pods, of those that hold a profile.
                                    profile:
                                      type: string
                                      description: What their CPUs get in its place.
                              cStates:
                                type: array
                                items:
                                  type: object
                                  description: Gives exactly one of `cpus`, `profile` and `shared`.
                                  required:
                                  - states
                                  properties:
                                    states:
                                      type: object
                                      additionalProperties:
                                        type: boolean
                                      description: Whether each named idle state is enabled. Others are left alone.
                                    cpus:
                                      type: string
                                      description: 'For these CPUs, reserved ones too: `"5,8-9"`.'
                                    profile:
                                      type: string
                                      description: For the CPUs that containers hold with this profile.
                                    shared:
                                      type: boolean
                                      description: For each unreserved CPU that no container holds with a profile.
                                description: A CPU follows one rule, in place of its profile's `cStates`.
                    description: A node takes each setting from the first entry that selects it and has that.
                nullable: true
                description: What is in force while `spec` has a mistake.
          apiVersion:
            type: string
          kind:
            type: string
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: powerprofiles.devwarden.io
  labels:
    app.kubernetes.io/name: devwarden
spec:
  group: devwarden.io
  scope: Cluster
  names:
    kind: PowerProfile
    plural: powerprofiles
    singular: powerprofile
    categories:
    - devwarden
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Resource
      type: string
      jsonPath: .status.resource
    - name: Nodes
      type: integer
      jsonPath: .status.nodes
    - name: Accepted
      type: string
      jsonPath: .status.conditions[?(@.type=="Accepted")].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Frequency and idle settings for a container's exclusive CPUs.
        properties:
          metadata:
            type: object
          spec:
            type: object
            properties:
              name:
                type: string
                description: What pods call it. The object's name by default.
              min:
                type: integer
                format: int64
                description: The lowest frequency, in MHz. By default it follows from `epp`.
              max:
                type: integer
                format: int64
                description: The highest frequency, in MHz. By default it follows from `epp`.
              epp:
                type: string
                description: '`performance`, `balance_performance`, `balance_power` or `power`.'
              governor:
                type: string
                description: 'The cpufreq governor. Default: `powersave`.'
              shared:
                type: boolean
                description: Apply it to each unreserved CPU that has no other. It is no resource.
              cStates:
                type: object
                additionalProperties:
                  type: boolean
                description: Whether each named idle state is enabled. Others are left alone.
              capacity:
                type: integer
                format: int64
                minimum: 0
                maximum: 50000
                description: How many CPUs of a node may have it. By default it follows from `epp`.
              nodeSelector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      required:
                      - key
                      - operator
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                          enum:
                          - DoesNotExist
                          - Exists
                          - In
                          - NotIn
                        values:
                          type: array
                          items:
                            type: string
                description: Narrows the PowerConfig's nodes.
          status:
            type: object
            properties:
              resource:
                type: string
                description: The resource that it is served as.
              nodes:
                type: integer
                format: int64
                description: Nodes that offer it or, if it is shared, apply it.
              errors:
                type: array
                items:
                  type: string
                description: What keeps it from being applied, and where.
              conditions:
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
                      nullable: true
                    observedGeneration:
                      type: integer
                      format: int64
                description: '`Accepted` is false, with the reason, for a bad edit.'
              lastGoodSpec:
                type: object
                properties:
                  name:
                    type: string
                    description: What pods call it. The object's name by default.
                  min:
                    type: integer
                    format: int64
                    description: The lowest frequency, in MHz. By default it follows from `epp`.
                  max:
                    type: integer
                    format: int64
                    description: The highest frequency, in MHz. By default it follows from `epp`.
                  epp:
                    type: string
                    description: '`performance`, `balance_performance`, `balance_power` or `power`.'
                  governor:
                    type: string
                    description: 'The cpufreq governor. Default: `powersave`.'
                  shared:
                    type: boolean
                    description: Apply it to each unreserved CPU that has no other. It is no resource.
                  cStates:
                    type: object
                    additionalProperties:
                      type: boolean
                    description: Whether each named idle state is enabled. Others are left alone.
                  capacity:
                    type: integer
                    format: int64
                    minimum: 0
                    maximum: 50000
                    description: How many CPUs of a node may have it. By default it follows from `epp`.
                  nodeSelector:
                    type: object
                    properties:
                      matchLabels:
                        type: object
                        additionalProperties:
                          type: string
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          required:
                          - key
                          - operator
                          properties:
                            key:
                              type: string
                            operator:
                              type: string
                              enum:
                              - DoesNotExist
                              - Exists
                              - In
                              - NotIn
                            values:
                              type: array
                              items:
                                type: string
                    description: Narrows the PowerConfig's nodes.
                nullable: true
                description: What is in force while `spec` has a mistake.
          apiVersion:
            type: string
          kind:
            type: string
