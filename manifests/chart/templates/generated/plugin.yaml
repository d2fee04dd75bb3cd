{{/* Generated from manifests/ by `python -m manifests.generate`. Do not edit. */ -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: devwarden-plugin
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: plugin
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: devwarden-plugin
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: plugin
rules:
  - apiGroups:
      - ''
    resources:
      - nodes
      - pods
    verbs:
      - list
      - watch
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
      - devwarden.io
    resources:
      - nodedevices
    verbs:
      - list
      - watch
      - create
  - apiGroups:
      - devwarden.io
    resources:
      - nodedevices/status
    verbs:
      - patch
  - apiGroups:
      - resource.k8s.io
    resources:
      - resourceslices
    verbs:
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - resource.k8s.io
    resources:
      - resourceclaims
    verbs:
      - get
  - apiGroups:
      - security.openshift.io
    resources:
      - securitycontextconstraints
    resourceNames:
      - privileged
    verbs:
      - use
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: devwarden-plugin
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: plugin
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: devwarden-plugin
subjects:
  - kind: ServiceAccount
    name: devwarden-plugin
    namespace: devwarden-system
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: devwarden-plugin
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: plugin
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: devwarden
      app.kubernetes.io/component: plugin
  updateStrategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: devwarden
        app.kubernetes.io/component: plugin
    spec:
      serviceAccountName: devwarden-plugin
      priorityClassName: system-node-critical
      nodeSelector: {{- .Values.plugin.nodeSelector | toYaml | nindent 8 }}
      {{- if .Values.plugin.tolerations }}
      tolerations: {{- .Values.plugin.tolerations | toYaml | nindent 8 }}
      {{- end }}
      dnsPolicy: Default
      securityContext:
        runAsUser: 0
        runAsGroup: 0
        seLinuxOptions:
          type: spc_t
          level: s0
        seccompProfile:
          type: RuntimeDefault
      initContainers:{{ if not (or .Values.components.fakeDevices) }} []{{ end }}
        {{- if .Values.components.fakeDevices }}
        - name: fakedev
          image: {{ include "devwarden.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | quote }}
          args:
            - fakedev
            - generate
            - /config/devices.json
            - --root=/host
          volumeMounts:
            - name: fake-devices
              mountPath: /config
              readOnly: true
            - name: fake-root
              mountPath: /host
          resources:
            requests:
              cpu: 10m
              memory: 80Mi
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
              add:
                - MKNOD
        {{- end }}
      containers:
        - name: plugin
          image: {{ include "devwarden.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | quote }}
          args:
            - plugin
            - --root=/host
            - --state-dir=/var/lib/devwarden
            - {{ printf "--host-state-dir=%s" .Values.hostPaths.state | quote }}
            {{- if or .Values.components.create .Values.components.vfio }}
            - --allow=vfio
            {{- end }}
            {{- if .Values.components.create }}
            - --allow=create
            {{- end }}
            {{- if or .Values.components.fakeDevices .Values.components.fakeRoot }}
            - --host-root=/var/lib/devwarden-fake
            {{- end }}
            {{- if .Values.components.features }}
            - --allow=features
            {{- end }}
            {{- if .Values.components.power }}
            - --allow=power
            {{- end }}
            {{- if .Values.components.repair }}
            - --allow=repair
            {{- end }}
            {{- if .Values.plugin.extraArgs }}
            {{- .Values.plugin.extraArgs | toYaml | nindent 12 }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: spec.nodeName
          ports:
            - name: http
              containerPort: 8080
          volumeMounts:
            - name: dev
              mountPath: /host/dev
              {{- if or .Values.components.create .Values.components.vfio }}
              readOnly: false
              {{- else }}
              readOnly: true
              {{- end }}
            - name: sys
              mountPath: /host/sys
              {{- if .Values.components.power }}
              readOnly: false
              {{- else }}
              {{- if or .Values.components.create .Values.components.vfio }}
              readOnly: false
              {{- else }}
              readOnly: true
              {{- end }}
              {{- end }}
            - name: device-plugins
              mountPath: /var/lib/kubelet/device-plugins
            - name: pod-resources
              mountPath: /var/lib/kubelet/pod-resources
              readOnly: true
            - name: state
              mountPath: /var/lib/devwarden
            - name: runtime
              mountPath: /run/runtime
              readOnly: true
              {{- if or .Values.components.power .Values.components.repair .Values.components.runtimeSocket }}
              mountPropagation: HostToContainer
              {{- end }}
            - name: plugins-registry
              mountPath: /var/lib/kubelet/plugins_registry
            - name: cdi
              mountPath: /var/run/cdi
            {{- if or .Values.components.create .Values.components.vfio }}
            - name: mounts
              mountPath: /host/proc/1/mountinfo
              readOnly: true
            {{- end }}
            {{- if .Values.components.features }}
            - name: features
              mountPath: /host/etc/kubernetes/node-feature-discovery/features.d
            {{- end }}
            {{- if .Values.components.power }}
            - name: nri
              mountPath: /run/nri
              readOnly: true
            {{- end }}
          resources: {{- .Values.plugin.resources | toYaml | nindent 12 }}
          securityContext:
            {{- if .Values.components.create }}
            allowPrivilegeEscalation: true
            {{- else }}
            allowPrivilegeEscalation: false
            {{- end }}
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
              {{- if or .Values.components.create .Values.components.vfio }}
              add:
                - CHOWN
              {{- end }}
            {{- if .Values.components.create }}
            privileged: true
            {{- end }}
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
        - name: dev
          {{- if or .Values.components.fakeDevices .Values.components.fakeRoot }}
          hostPath:
            path: /var/lib/devwarden-fake/dev
            type: DirectoryOrCreate
          {{- else }}
          hostPath:
            path: /dev
            type: Directory
          {{- end }}
        - name: sys
          {{- if or .Values.components.fakeDevices .Values.components.fakeRoot }}
          hostPath:
            path: /var/lib/devwarden-fake/sys
            type: DirectoryOrCreate
          {{- else }}
          hostPath:
            path: /sys
            type: Directory
          {{- end }}
        - name: device-plugins
          hostPath:
            path: {{ .Values.hostPaths.devicePlugins | quote }}
            type: Directory
        - name: pod-resources
          hostPath:
            path: {{ printf "%s/pod-resources" .Values.hostPaths.kubelet | clean | quote }}
            type: Directory
        - name: state
          hostPath:
            path: {{ .Values.hostPaths.state | quote }}
            type: DirectoryOrCreate
        {{- if or .Values.components.power .Values.components.repair .Values.components.runtimeSocket }}
        - name: runtime
          hostPath:
            path: {{ .Values.hostPaths.runtime | quote }}
            type: DirectoryOrCreate
        {{- else }}
        - name: runtime
          emptyDir: {}
        {{- end }}
        - name: plugins-registry
          hostPath:
            path: {{ printf "%s/plugins_registry" .Values.hostPaths.kubelet | clean | quote }}
            type: DirectoryOrCreate
        - name: cdi
          hostPath:
            path: /var/run/cdi
            type: DirectoryOrCreate
        {{- if or .Values.components.create .Values.components.vfio }}
        - name: mounts
          hostPath:
            path: /proc/1/mountinfo
            type: File
        {{- end }}
        {{- if .Values.components.fakeDevices }}
        - name: fake-devices
          configMap:
            name: devwarden-fake-devices
        {{- end }}
        {{- if .Values.components.fakeDevices }}
        - name: fake-root
          hostPath:
            path: /var/lib/devwarden-fake
            type: DirectoryOrCreate
        {{- end }}
        {{- if .Values.components.features }}
        - name: features
          hostPath:
            path: /etc/kubernetes/node-feature-discovery/features.d
            type: DirectoryOrCreate
        {{- end }}
        {{- if .Values.components.power }}
        - name: nri
          hostPath:
            path: /var/run/nri
            type: DirectoryOrCreate
        {{- end }}
      {{- if .Values.imagePullSecrets }}
      imagePullSecrets: {{- .Values.imagePullSecrets | toYaml | nindent 8 }}
      {{- end }}
