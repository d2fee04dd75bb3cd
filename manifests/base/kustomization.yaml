apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - quota.yaml
  - crds.yaml
  - plugin-policy.yaml
  - plugin.yaml
  - controller.yaml
  - webhook.yaml
  - extender.yaml
  - scheduler.yaml
  - users.yaml
# Override both in a kustomization of your own.
images:
  # No image is published: build one and push it.
  - {name: devwarden, newName: devwarden}
  # The cluster's version, or one minor older.
  - {name: registry.k8s.io/kube-scheduler, newTag: v1.34.3}
