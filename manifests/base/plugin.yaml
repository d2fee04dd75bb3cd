# The node agent. Its writes are narrowed further by plugin-policy.yaml.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: devwarden-plugin
  namespace: devwarden-system
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: plugin}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: devwarden-plugin
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: plugin}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  - {apiGroups: [devwarden.io], resources: [devicepools], verbs: [list, watch]}
  - {apiGroups: [devwarden.io], resources: [powerconfigs, powerprofiles], verbs: [list, watch]}
  - {apiGroups: [devwarden.io], resources: [nodedevices], verbs: [list, watch, create]}
  - {apiGroups: [devwarden.io], resources: [nodedevices/status], verbs: [patch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  # On OpenShift, the one stock constraint that admits host folders and the type spc_t. Elsewhere it grants nothing.
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [privileged]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: devwarden-plugin
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: plugin}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: devwarden-plugin}
subjects:
  - {kind: ServiceAccount, name: devwarden-plugin, namespace: devwarden-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: devwarden-plugin
  namespace: devwarden-system
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: plugin}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: plugin}
  updateStrategy:
    # No surge: two agents on one node would serve the same resources.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: plugin}
    spec:
      serviceAccountName: devwarden-plugin
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      dnsPolicy: Default
      securityContext:
        # The kubelet's sockets belong to root. No capability is needed.
        runAsUser: 0
        runAsGroup: 0
        # Where SELinux enforces, an ordinary container may not reach those sockets. Other hosts ignore this.
        seLinuxOptions: {type: spc_t, level: s0}
        seccompProfile: {type: RuntimeDefault}
      # Components add to this list, and address the volumes and mounts below by position.
      initContainers: []
      containers:
        - name: plugin
          image: devwarden
          imagePullPolicy: IfNotPresent
          args: [plugin, --root=/host, --state-dir=/var/lib/devwarden, --host-state-dir=/var/lib/devwarden]
          env:
            - name: NODE_NAME
              # The default is spelt out, or server-side apply would see a conflict when another tool takes over.
              valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}
          ports:
            - {name: http, containerPort: 8080}
          volumeMounts:
            - {name: dev, mountPath: /host/dev, readOnly: true}
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            - {name: state, mountPath: /var/lib/devwarden}
            - {name: runtime, mountPath: /run/runtime, readOnly: true}
            - {name: plugins-registry, mountPath: /var/lib/kubelet/plugins_registry}
            - {name: cdi, mountPath: /var/run/cdi}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
      volumes:
        - name: dev
          hostPath: {path: /dev, type: Directory}
        - name: sys
          hostPath: {path: /sys, type: Directory}
        # Folders, since a restarted kubelet makes its sockets anew.
        - name: device-plugins
          hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}
        - name: pod-resources
          hostPath: {path: /var/lib/kubelet/pod-resources, type: Directory}
        # --host-state-dir names the same folder.
        - name: state
          hostPath: {path: /var/lib/devwarden, type: DirectoryOrCreate}
        # Empty unless the component runtime-socket puts the runtime's folder here.
        - name: runtime
          emptyDir: {}
        # These two are for DRA pools. A node that has none must start its agent whether or not they exist.
        - name: plugins-registry
          hostPath: {path: /var/lib/kubelet/plugins_registry, type: DirectoryOrCreate}
        - name: cdi
          hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}
