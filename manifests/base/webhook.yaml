# Admission. The controller adds each entry's caBundle, the match condition `devices`, and the rules that are left out.
# No field here is one that it or a platform writes, so applying this again undoes nothing. AKS writes namespaceSelector.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: devwarden-webhook
  namespace: devwarden-system
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: webhook}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: devwarden-webhook
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: webhook}
rules:
  - {apiGroups: [devwarden.io], resources: [devicepools], verbs: [list, watch]}
  - {apiGroups: [devwarden.io], resources: [powerconfigs, powerprofiles], verbs: [list, watch]}
  # While a pool uses DRA: to learn whether the cluster serves it, and maps the pool's resource by itself.
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: devwarden-webhook
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: webhook}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: devwarden-webhook}
subjects:
  - {kind: ServiceAccount, name: devwarden-webhook, namespace: devwarden-system}
---
apiVersion: v1
kind: Service
metadata:
  name: devwarden-webhook
  namespace: devwarden-system
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: webhook}
spec:
  selector: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: webhook}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: devwarden-webhook
  namespace: devwarden-system
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: webhook}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: webhook}
  template:
    metadata:
      labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: webhook}
    spec:
      serviceAccountName: devwarden-webhook
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      dnsPolicy: Default
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: webhook
          image: devwarden
          imagePullPolicy: IfNotPresent
          args: [webhook, "--listen=:8443", --tls-dir=/tls]
          ports:
            - {name: https, containerPort: 8443}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          lifecycle:
            # Keeps answering until callers have seen the endpoint go.
            preStop: {sleep: {seconds: 3}}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          startupProbe:
            httpGet: {path: /health, port: https, scheme: HTTPS}
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /ready, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /health, port: https, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
      volumes:
        - name: tls
          secret:
            secretName: devwarden-certificates
            # The pod starts while the controller issues the certificate. A mount that failed would back off.
            optional: true
            # The CA's key is in the same Secret, and stays out of this pod.
            items:
              - {key: tls.crt, path: tls.crt}
              - {key: tls.key, path: tls.key}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: devwarden
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: webhook}
webhooks:
  # Any device pod. First, because the next entry's condition sees the pod as this one leaves it.
  - name: optional.devwarden.io
    failurePolicy: Ignore
    matchConditions:
      - {name: other-namespaces, expression: request.namespace != "devwarden-system"}
      # Until the controller narrows it, this entry gets every pod that may be devwarden's.
      - name: extended-resources
        expression: >-
          object.?metadata.?annotations.orValue({}).exists(k, k.startsWith("devwarden.io/")) ||
          [object.spec.?containers.orValue([]), object.spec.?initContainers.orValue([])].exists(list,
          list != null && list.exists(c,
          [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(m,
          m.exists(k, k.contains("/")))))
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
    clientConfig:
      service: {namespace: devwarden-system, name: devwarden-webhook, path: /mutate}
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
  # Pods that cannot work without a rewrite. With no rules it gets none, until the controller says which.
  - name: required.devwarden.io
    failurePolicy: Fail
    matchConditions:
      - {name: other-namespaces, expression: request.namespace != "devwarden-system"}
      # So that ordinary pods never depend on it, even if a patch has given it rules.
      - name: extended-resources
        expression: >-
          object.?metadata.?annotations.orValue({}).exists(k, k.startsWith("devwarden.io/")) ||
          [object.spec.?containers.orValue([]), object.spec.?initContainers.orValue([])].exists(list,
          list != null && list.exists(c,
          [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(m,
          m.exists(k, k.contains("/")))))
    clientConfig:
      service: {namespace: devwarden-system, name: devwarden-webhook, path: /mutate}
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
  # A rewritten pod whose manifest is applied again, and a selector that is edited when it can no longer count.
  - name: updates.devwarden.io
    failurePolicy: Ignore
    matchConditions:
      - {name: other-namespaces, expression: request.namespace != "devwarden-system"}
    clientConfig:
      service: {namespace: devwarden-system, name: devwarden-webhook, path: /mutate}
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 3
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: devwarden
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: webhook}
webhooks:
  # Nobody sees what is said about a pod that a controller makes, so it is said about the workload.
  - name: workloads.devwarden.io
    failurePolicy: Ignore
    matchConditions:
      - {name: other-namespaces, expression: request.namespace != "devwarden-system"}
    clientConfig:
      service: {namespace: devwarden-system, name: devwarden-webhook, path: /warn}
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 3
  # Warns of a quota that would not count a DRA pool.
  - name: quotas.devwarden.io
    failurePolicy: Ignore
    matchConditions:
      - {name: other-namespaces, expression: request.namespace != "devwarden-system"}
    clientConfig:
      service: {namespace: devwarden-system, name: devwarden-webhook, path: /warn}
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 3
