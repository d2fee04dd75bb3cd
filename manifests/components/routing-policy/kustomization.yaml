# The API server itself sends device pods to the bundled scheduler, also while the webhook is down.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - policy.yaml
