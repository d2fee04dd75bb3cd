# What the extender reads. It runs in the scheduler's pod, unless the own-scheduler component moves it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: devwarden-extender
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: extender}
rules:
  - {apiGroups: [devwarden.io], resources: [devicepools, nodedevices], verbs: [list, watch]}
  - {apiGroups: [devwarden.io], resources: [powerconfigs, powerprofiles], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  # The agents' pods, and the device pods that are on their way to a node or were rejected by it.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: devwarden-extender
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: extender}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: devwarden-extender}
subjects:
  - {kind: ServiceAccount, name: devwarden-scheduler, namespace: devwarden-system}
