# Includes runtime-socket, and lets the agents restart a container whose device has come back under another number.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../runtime-socket
patches:
  - target: {kind: DaemonSet, name: devwarden-plugin}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --allow=repair}
