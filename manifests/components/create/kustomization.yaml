# Includes vfio, and lets the agents create virtual functions and vGPUs. It makes them privileged.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../vfio
patches:
  - target: {kind: DaemonSet, name: devwarden-plugin}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --allow=create}
      # Only opening a device's VFIO group tells whether a program on the host uses it, and only such a container may.
      - {op: add, path: /spec/template/spec/containers/0/securityContext/privileged, value: true}
      - {op: replace, path: /spec/template/spec/containers/0/securityContext/allowPrivilegeEscalation, value: true}
