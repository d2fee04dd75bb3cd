# Includes runtime-socket, and lets the agents tune CPUs through sysfs and pin containers through the runtime.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../runtime-socket
patches:
  - target: {kind: DaemonSet, name: devwarden-plugin}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --allow=power}
      - {op: test, path: /spec/template/spec/containers/0/volumeMounts/1/name, value: sys}
      - {op: add, path: /spec/template/spec/containers/0/volumeMounts/1/readOnly, value: false}
      # A runtime with NRI has its socket here. Through it, a container is pinned before it starts.
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: nri, hostPath: {path: /var/run/nri, type: DirectoryOrCreate}}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: nri, mountPath: /run/nri, readOnly: true}
