{{/* Generated from manifests/ by `python -m manifests.generate`. Do not edit. */ -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: devwarden-webhook
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: webhook
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: devwarden-webhook
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: webhook
rules:
  - apiGroups:
      - devwarden.io
    resources:
      - devicepools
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
      - resource.k8s.io
    resources:
      - deviceclasses
    verbs:
      - list
      - watch
  {{- if .Values.components.hostNetwork }}
  - apiGroups:
      - security.openshift.io
    resources:
      - securitycontextconstraints
    resourceNames:
      - hostnetwork-v2
    verbs:
      - use
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: devwarden-webhook
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: webhook
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: devwarden-webhook
subjects:
  - kind: ServiceAccount
    name: devwarden-webhook
    namespace: devwarden-system
---
apiVersion: v1
kind: Service
metadata:
  name: devwarden-webhook
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: webhook
spec:
  selector:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: webhook
  ports:
    - name: https
      port: 443
      targetPort: https
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: devwarden-webhook
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: webhook
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: devwarden
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/name: devwarden
        app.kubernetes.io/component: webhook
    spec:
      serviceAccountName: devwarden-webhook
      priorityClassName: system-cluster-critical
      nodeSelector: {{- .Values.webhook.nodeSelector | toYaml | nindent 8 }}
      dnsPolicy: Default
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: webhook
          image: {{ include "devwarden.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | quote }}
          args:
            - webhook
            - --listen=:8443
            - --tls-dir=/tls
            {{- if or .Values.components.clientCertificate .Values.components.ownScheduler }}
            - --scheduler-name=
            {{- end }}
            {{- if .Values.webhook.extraArgs }}
            {{- .Values.webhook.extraArgs | toYaml | nindent 12 }}
            {{- end }}
          ports:
            - name: https
              containerPort: 8443
          volumeMounts:
            - name: tls
              mountPath: /tls
              readOnly: true
            - name: tmp
              mountPath: /tmp
          lifecycle:
            preStop:
              sleep:
                seconds: 3
          resources: {{- .Values.webhook.resources | toYaml | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          startupProbe:
            httpGet:
              path: /health
              port: https
              scheme: HTTPS
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 300
          readinessProbe:
            httpGet:
              path: /ready
              port: https
              scheme: HTTPS
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 5
          livenessProbe:
            httpGet:
              path: /health
              port: https
              scheme: HTTPS
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
      volumes:
        - name: tls
          secret:
            secretName: devwarden-certificates
            optional: true
            items:
              - key: tls.crt
                path: tls.crt
              - key: tls.key
                path: tls.key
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
      {{- if .Values.components.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- if .Values.imagePullSecrets }}
      imagePullSecrets: {{- .Values.imagePullSecrets | toYaml | nindent 8 }}
      {{- end }}
      {{- if .Values.webhook.tolerations }}
      tolerations: {{- .Values.webhook.tolerations | toYaml | nindent 8 }}
      {{- end }}
  {{- if .Values.components.ha }}
  replicas: 2
  {{- end }}
  {{- if .Values.components.ha }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 1
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: devwarden
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: webhook
  {{- if .Values.components.certManager }}
  annotations:
    cert-manager.io/inject-ca-from: devwarden-system/devwarden-serving
  {{- end }}
webhooks:
  - name: optional.devwarden.io
    failurePolicy: Ignore
    matchConditions:
      - name: other-namespaces
        expression: request.namespace != "devwarden-system"
      - name: extended-resources
        expression: object.?metadata.?annotations.orValue({}).exists(k, k.startsWith("devwarden.io/")) || [object.spec.?containers.orValue([]),
          object.spec.?initContainers.orValue([])].exists(list, list != null && list.exists(c, [c.?resources.?limits.orValue({}),
          c.?resources.?requests.orValue({})].exists(m, m.exists(k, k.contains("/")))))
    rules:
      - apiGroups:
          - ''
        apiVersions:
          - v1
        resources:
          - pods
        operations:
          - CREATE
        scope: '*'
    clientConfig:
      service:
        namespace: devwarden-system
        name: devwarden-webhook
        path: /mutate
    admissionReviewVersions:
      - v1
    sideEffects: None
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
  - name: required.devwarden.io
    failurePolicy: Fail
    matchConditions:
      - name: other-namespaces
        expression: request.namespace != "devwarden-system"
      - name: extended-resources
        expression: object.?metadata.?annotations.orValue({}).exists(k, k.startsWith("devwarden.io/")) || [object.spec.?containers.orValue([]),
          object.spec.?initContainers.orValue([])].exists(list, list != null && list.exists(c, [c.?resources.?limits.orValue({}),
          c.?resources.?requests.orValue({})].exists(m, m.exists(k, k.contains("/")))))
    clientConfig:
      service:
        namespace: devwarden-system
        name: devwarden-webhook
        path: /mutate
    admissionReviewVersions:
      - v1
    sideEffects: None
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
  - name: updates.devwarden.io
    failurePolicy: Ignore
    matchConditions:
      - name: other-namespaces
        expression: request.namespace != "devwarden-system"
    clientConfig:
      service:
        namespace: devwarden-system
        name: devwarden-webhook
        path: /mutate
    admissionReviewVersions:
      - v1
    sideEffects: None
    timeoutSeconds: 3
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: devwarden
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: webhook
  {{- if .Values.components.certManager }}
  annotations:
    cert-manager.io/inject-ca-from: devwarden-system/devwarden-serving
  {{- end }}
webhooks:
  - name: workloads.devwarden.io
    failurePolicy: Ignore
    matchConditions:
      - name: other-namespaces
        expression: request.namespace != "devwarden-system"
    clientConfig:
      service:
        namespace: devwarden-system
        name: devwarden-webhook
        path: /warn
    admissionReviewVersions:
      - v1
    sideEffects: None
    timeoutSeconds: 3
  - name: quotas.devwarden.io
    failurePolicy: Ignore
    matchConditions:
      - name: other-namespaces
        expression: request.namespace != "devwarden-system"
    clientConfig:
      service:
        namespace: devwarden-system
        name: devwarden-webhook
        path: /warn
    admissionReviewVersions:
      - v1
    sideEffects: None
    timeoutSeconds: 3
