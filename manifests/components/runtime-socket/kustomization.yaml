# Lets the agents ask the container runtime whether it has CDI. Its socket is worth root on the node.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # Several components include this one, and kustomize applies it once for each. So it replaces, and never appends.
  - target: {kind: DaemonSet, name: devwarden-plugin}
    patch: |
      - {op: test, path: /spec/template/spec/volumes/5/name, value: runtime}
      # The folder, since a restarted runtime makes its socket anew. For CRI-O it is /run/crio.
      - op: replace
        path: /spec/template/spec/volumes/5
        value: {name: runtime, hostPath: {path: /run/containerd, type: DirectoryOrCreate}}
      - {op: test, path: /spec/template/spec/containers/0/volumeMounts/5/name, value: runtime}
      # The runtime mounts containers under it, and a private copy of those mounts would outlive them.
      - {op: add, path: /spec/template/spec/containers/0/volumeMounts/5/mountPropagation, value: HostToContainer}
