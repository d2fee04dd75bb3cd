# Two of every Deployment, on different nodes where there are any, with disruption budgets.
# In a kustomization of your own, list it after own-scheduler, whose Deployment it must find.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - budgets.yaml
patches:
  - target: {kind: Deployment, name: devwarden-.*}
    patch: |
      - {op: add, path: /spec/replicas, value: 2}
      - op: add
        path: /spec/template/spec/topologySpreadConstraints
        value:
          - topologyKey: kubernetes.io/hostname
            maxSkew: 1
            whenUnsatisfiable: ScheduleAnyway
            labelSelector: {matchLabels: {app.kubernetes.io/name: devwarden}}
            # Counts only the pods of the same Deployment and revision.
            matchLabelKeys: [pod-template-hash]
  # With host-network and no spare node, a new pod has to wait for an old one's port.
  - target: {kind: Deployment, name: devwarden-webhook}
    patch: |
      - {op: add, path: /spec/strategy, value: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}}
