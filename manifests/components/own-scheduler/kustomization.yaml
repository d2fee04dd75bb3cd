# No bundled scheduler: the cluster's own calls the extender, as `devwarden scheduler-config` prints.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - extender.yaml
patches:
  - target: {name: devwarden-scheduler.*}
    patch: |
      $patch: delete
      kind: Any
      metadata: {name: any}
  - target: {kind: ClusterRoleBinding, name: devwarden-extender}
    patch: |
      - {op: replace, path: /subjects/0/name, value: devwarden-extender}
  - target: {kind: Deployment, name: devwarden-webhook}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --scheduler-name=}
