{{/* Generated from manifests/ by `python -m manifests.generate`. Do not edit. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: devwarden-extender
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: extender
rules:
  - apiGroups:
      - devwarden.io
    resources:
      - devicepools
      - nodedevices
    verbs:
      - list
      - watch
  - apiGroups:
      - devwarden.io
    resources:
      - powerconfigs
      - powerprofiles
    verbs:
      - list
      - watch
  - apiGroups:
      - ''
    resources:
      - nodes
    verbs:
      - list
      - watch
  - apiGroups:
      - ''
    resources:
      - pods
    verbs:
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: devwarden-extender
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: extender
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: devwarden-extender
subjects:
  - kind: ServiceAccount
    {{- if or .Values.components.clientCertificate .Values.components.ownScheduler }}
    name: devwarden-extender
    {{- else }}
    name: devwarden-scheduler
    {{- end }}
    namespace: devwarden-system
