{{/* Generated from manifests/ by `python -m manifests.generate`. Do not edit. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: devwarden-availability
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
rules:
  - apiGroups:
      - ''
    resources:
      - configmaps
    resourceNames:
      - devwarden-availability
    verbs:
      - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: devwarden-availability
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: devwarden-availability
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:authenticated
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: devwarden-view
  labels:
    app.kubernetes.io/name: devwarden
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups:
      - devwarden.io
    resources:
      - devicepools
      - powerconfigs
      - powerprofiles
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: devwarden-inventory
  labels:
    app.kubernetes.io/name: devwarden
rules:
  - apiGroups:
      - devwarden.io
    resources:
      - nodedevices
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ''
    resources:
      - nodes
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - resource.k8s.io
    resources:
      - resourceslices
      - resourceclaims
      - deviceclasses
    verbs:
      - get
      - list
      - watch
