{{/* Generated from manifests/ by `python -m manifests.generate`. Do not edit. */ -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: devwarden-controller
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: devwarden-controller
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: controller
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
      - devwarden.io
    resources:
      - powerconfigs/status
      - powerprofiles/status
    verbs:
      - patch
  - apiGroups:
      - devwarden.io
    resources:
      - devicepools/status
      - nodedevices/status
    verbs:
      - patch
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
      - get
      - list
      - watch
      - patch
      - delete
  - apiGroups:
      - ''
    resources:
      - nodes/status
      - pods/status
    verbs:
      - patch
  - apiGroups:
      - ''
    resources:
      - pods/eviction
      - events
    verbs:
      - create
  - apiGroups:
      - ''
    resources:
      - persistentvolumeclaims
      - persistentvolumes
    verbs:
      - get
  - apiGroups:
      - batch
    resources:
      - jobs
    verbs:
      - get
  - apiGroups:
      - resource.k8s.io
    resources:
      - deviceclasses
    verbs:
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - resource.k8s.io
    resources:
      - resourceclaimtemplates
    verbs:
      - list
      - watch
      - create
      - delete
  - apiGroups:
      - resource.k8s.io
    resources:
      - resourceclaims
      - resourceslices
    verbs:
      - list
      - watch
  - apiGroups:
      - ''
    resources:
      - resourcequotas
    verbs:
      - list
      - watch
  - apiGroups:
      - admissionregistration.k8s.io
    resources:
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    resourceNames:
      - devwarden-access
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - ''
    resources:
      - namespaces
    verbs:
      - list
      - watch
  - apiGroups:
      - kubevirt.io
    resources:
      - virtualmachines
      - kubevirts
    verbs:
      - list
      - watch
      - patch
  - apiGroups:
      - kubevirt.io
    resources:
      - virtualmachineinstances
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - apiextensions.k8s.io
    resources:
      - customresourcedefinitions
    resourceNames:
      - pcidevices.devices.harvesterhci.io
    verbs:
      - list
      - watch
  - apiGroups:
      - admissionregistration.k8s.io
    resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
    resourceNames:
      - devwarden
    verbs:
      - get
      - list
      - watch
      - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: devwarden-controller
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: devwarden-controller
subjects:
  - kind: ServiceAccount
    name: devwarden-controller
    namespace: devwarden-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: devwarden-controller
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: controller
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - devwarden-controller
    verbs:
      - get
      - patch
  {{- if not .Values.components.certManager }}
  - apiGroups:
      - ''
    resources:
      - secrets
    verbs:
      - create
  {{- end }}
  {{- if not .Values.components.certManager }}
  - apiGroups:
      - ''
    resources:
      - secrets
    resourceNames:
      - devwarden-certificates
    verbs:
      - list
      - watch
      - patch
  {{- end }}
  - apiGroups:
      - ''
    resources:
      - configmaps
    resourceNames:
      - devwarden-availability
    verbs:
      - get
      - create
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: devwarden-controller
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: devwarden-controller
subjects:
  - kind: ServiceAccount
    name: devwarden-controller
    namespace: devwarden-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: devwarden-controller
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: controller
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: devwarden
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: devwarden
        app.kubernetes.io/component: controller
    spec:
      serviceAccountName: devwarden-controller
      priorityClassName: system-cluster-critical
      nodeSelector: {{- .Values.controller.nodeSelector | toYaml | nindent 8 }}
      dnsPolicy: Default
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: {{ include "devwarden.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | quote }}
          args:
            - controller
            {{- if .Values.components.certManager }}
            - --no-certificates
            {{- end }}
            {{- if .Values.controller.extraArgs }}
            {{- .Values.controller.extraArgs | toYaml | nindent 12 }}
            {{- end }}
          env:
            - name: POD_UID
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.uid
          ports:
            - name: http
              containerPort: 8080
          resources: {{- .Values.controller.resources | toYaml | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          startupProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 300
          readinessProbe:
            httpGet:
              path: /ready
              port: http
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 5
          livenessProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
      {{- if .Values.components.ha }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: devwarden
          matchLabelKeys:
            - pod-template-hash
      {{- end }}
      {{- if .Values.imagePullSecrets }}
      imagePullSecrets: {{- .Values.imagePullSecrets | toYaml | nindent 8 }}
      {{- end }}
      {{- if .Values.controller.tolerations }}
      tolerations: {{- .Values.controller.tolerations | toYaml | nindent 8 }}
      {{- end }}
  {{- if .Values.components.ha }}
  replicas: 2
  {{- end }}
