# Evicts, annotates and wakes pods, writes the pools' status, and keeps the certificates and match conditions.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: devwarden-controller
  namespace: devwarden-system
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: controller}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: devwarden-controller
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: controller}
rules:
  - {apiGroups: [devwarden.io], resources: [devicepools, nodedevices], verbs: [list, watch]}
  - {apiGroups: [devwarden.io], resources: [powerconfigs, powerprofiles], verbs: [list, watch]}
  - {apiGroups: [devwarden.io], resources: [powerconfigs/status, powerprofiles/status], verbs: [patch]}
  - {apiGroups: [devwarden.io], resources: [devicepools/status, nodedevices/status], verbs: [patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [nodes/status, pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
  # To tell whether an evicted pod could start anywhere else, and would be replaced.
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  # While a pool uses DRA: to keep its class and its pods' templates, to say why a pod waits, and to warn of quotas.
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaimtemplates], verbs: [list, watch, create, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceslices], verbs: [list, watch]}
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}
  # While a pool has a namespaceSelector: to enforce it, and to list the holders that are outside it.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [devwarden-access]
    verbs: [get, list, watch, create, patch, delete]
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  # To annotate VMs and rename their devices, for --permit-host-devices, and to give way to Harvester's controller.
  - {apiGroups: [kubevirt.io], resources: [virtualmachines, kubevirts], verbs: [list, watch, patch]}
  - {apiGroups: [kubevirt.io], resources: [virtualmachineinstances], verbs: [get, list, watch, patch]}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [pcidevices.devices.harvesterhci.io]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [devwarden]
    # Not `patch`, with which release 0.1's controller would narrow the entries during an upgrade, and add no rules.
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: devwarden-controller
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: devwarden-controller}
subjects:
  - {kind: ServiceAccount, name: devwarden-controller, namespace: devwarden-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: devwarden-controller
  namespace: devwarden-system
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: controller}
rules:
  # RBAC can narrow `create` to a name only for a server-side apply.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [devwarden-controller], verbs: [get, patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [devwarden-certificates], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [devwarden-availability], verbs: [get, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: devwarden-controller
  namespace: devwarden-system
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: devwarden-controller}
subjects:
  - {kind: ServiceAccount, name: devwarden-controller, namespace: devwarden-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: devwarden-controller
  namespace: devwarden-system
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: controller}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: controller}
    spec:
      serviceAccountName: devwarden-controller
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      dnsPolicy: Default
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: devwarden
          imagePullPolicy: IfNotPresent
          args: [controller]
          env:
            - name: POD_UID
              # The default is spelt out, or server-side apply would see a conflict when another tool takes over.
              valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.uid}}
          ports:
            - {name: http, containerPort: 8080}
          resources:
            requests: {cpu: 20m, memory: 96Mi}
            limits: {memory: 512Mi}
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
