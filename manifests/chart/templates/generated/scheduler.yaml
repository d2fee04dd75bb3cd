{{/* Generated from manifests/ by `python -m manifests.generate`. Do not edit. */ -}}
{{- if not (or .Values.components.clientCertificate .Values.components.ownScheduler) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: devwarden-scheduler
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: scheduler
{{- end }}
---
{{- if not (or .Values.components.clientCertificate .Values.components.ownScheduler) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: devwarden-scheduler
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:kube-scheduler
subjects:
  - kind: ServiceAccount
    name: devwarden-scheduler
    namespace: devwarden-system
{{- end }}
---
{{- if not (or .Values.components.clientCertificate .Values.components.ownScheduler) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: devwarden-scheduler-volumes
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:volume-scheduler
subjects:
  - kind: ServiceAccount
    name: devwarden-scheduler
    namespace: devwarden-system
{{- end }}
---
{{- if not (or .Values.components.clientCertificate .Values.components.ownScheduler) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: devwarden-scheduler
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: scheduler
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - devwarden-scheduler
    verbs:
      - get
      - update
  - apiGroups:
      - security.openshift.io
    resources:
      - securitycontextconstraints
    resourceNames:
      - nonroot-v2
    verbs:
      - use
{{- end }}
---
{{- if not (or .Values.components.clientCertificate .Values.components.ownScheduler) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: devwarden-scheduler
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: devwarden-scheduler
subjects:
  - kind: ServiceAccount
    name: devwarden-scheduler
    namespace: devwarden-system
{{- end }}
---
{{- if not (or .Values.components.clientCertificate .Values.components.ownScheduler) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: devwarden-scheduler
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: scheduler
data:
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    profiles:
      - schedulerName: devwarden
    leaderElection:
      resourceNamespace: devwarden-system
      resourceName: devwarden-scheduler
      retryPeriod: 1s
    clientConnection: {qps: 200, burst: 400}
    # A pod that waited for a device starts as soon as the device is back.
    podInitialBackoffSeconds: 1
    podMaxBackoffSeconds: 1
    # The extender can only remove nodes, so a sample might hold none with a live device.
    percentageOfNodesToScore: 100
    extenders:
      - urlPrefix: http://127.0.0.1:8888
        filterVerb: filter
        prioritizeVerb: prioritize
        preemptVerb: preempt
        weight: 10
        nodeCacheCapable: true
        # While the extender restarts or catches up, a pod waits a moment. Placed without it, it could fail for good.
        ignorable: false
        httpTimeout: 2s
{{- end }}
---
{{- if not (or .Values.components.clientCertificate .Values.components.ownScheduler) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: devwarden-scheduler
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: scheduler
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: devwarden
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: devwarden
        app.kubernetes.io/component: scheduler
    spec:
      serviceAccountName: devwarden-scheduler
      priorityClassName: system-cluster-critical
      nodeSelector: {{- .Values.scheduler.nodeSelector | toYaml | nindent 8 }}
      dnsPolicy: Default
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: kube-scheduler
          image: {{ include "devwarden.schedulerImage" . | quote }}
          imagePullPolicy: {{ .Values.schedulerImage.pullPolicy | default .Values.image.pullPolicy | quote }}
          command:
            - /usr/local/bin/kube-scheduler
          args:
            - --config=/config/config.yaml
            - --authentication-skip-lookup
            {{- if .Values.scheduler.extraArgs }}
            {{- .Values.scheduler.extraArgs | toYaml | nindent 12 }}
            {{- end }}
          ports:
            - name: https
              containerPort: 10259
          volumeMounts:
            - name: config
              mountPath: /config
              readOnly: true
          resources: {{- .Values.scheduler.resources | toYaml | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
            runAsUser: 65532
            runAsGroup: 65532
          startupProbe:
            httpGet:
              path: /livez
              port: https
              scheme: HTTPS
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 300
          readinessProbe:
            httpGet:
              path: /readyz
              port: https
              scheme: HTTPS
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 5
          livenessProbe:
            httpGet:
              path: /livez
              port: https
              scheme: HTTPS
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
        - name: extender
          image: {{ include "devwarden.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | quote }}
          args:
            - extender
            - --listen=127.0.0.1:8888
            - --status-listen=:8080
            {{- if .Values.extender.extraArgs }}
            {{- .Values.extender.extraArgs | toYaml | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: 8080
          volumeMounts:
            - name: tmp
              mountPath: /tmp
          resources: {{- .Values.extender.resources | toYaml | nindent 12 }}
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
      volumes:
        - name: config
          configMap:
            name: devwarden-scheduler
        - name: tmp
          emptyDir:
            medium: Memory
            sizeLimit: 16Mi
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
      {{- if .Values.scheduler.tolerations }}
      tolerations: {{- .Values.scheduler.tolerations | toYaml | nindent 8 }}
      {{- end }}
  {{- if .Values.components.ha }}
  replicas: 2
  {{- end }}
{{- end }}
