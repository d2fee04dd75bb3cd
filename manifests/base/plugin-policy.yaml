# RBAC cannot say "its own node". A pod's token names the node, so admission can.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: devwarden-plugin
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: plugin}
spec:
  failurePolicy: Fail
  matchConstraints:
    # The defaults are spelt out, or server-side apply would see a conflict when another tool takes over.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [devwarden.io]
        apiVersions: ["*"]
        resources: [nodedevices, nodedevices/status]
        operations: [CREATE, UPDATE]
        scope: "*"
  matchConditions:
    - name: agent
      expression: request.userInfo.username == "system:serviceaccount:devwarden-system:devwarden-plugin"
  validations:
    # Here and not in matchConditions, so that a token that names no node is refused.
    - expression: >-
        request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([]) == [object.metadata.name]
      message: an agent may write only the NodeDevices of its own node
      reason: Forbidden
    - expression: >-
        oldObject == null ? !has(object.spec) : object.?spec == oldObject.?spec
      message: an agent may not write spec, which is the administrator's
      reason: Forbidden
    - expression: >-
        oldObject == null || object.?status.?summary == oldObject.?status.?summary
      message: an agent may not write status.summary, which is the controller's
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: devwarden-plugin
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: plugin}
spec:
  policyName: devwarden-plugin
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: devwarden-plugin-slices
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: plugin}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [resource.k8s.io]
        apiVersions: ["*"]
        resources: [resourceslices]
        operations: [CREATE, UPDATE, DELETE]
        scope: "*"
  matchConditions:
    - name: agent
      expression: request.userInfo.username == "system:serviceaccount:devwarden-system:devwarden-plugin"
  variables:
    # An update cannot change a slice's node, driver or pool.
    - name: spec
      expression: >-
        (request.operation == "DELETE" ? oldObject : object).spec
    - name: node
      expression: variables.spec.?nodeName.orValue("")
  validations:
    - expression: >-
        request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([]) == [variables.node]
      message: an agent may write only the ResourceSlices of its own node
      reason: Forbidden
    - expression: variables.spec.driver == "devwarden.io"
      message: an agent may write only the ResourceSlices of the driver devwarden.io
      reason: Forbidden
    # The scheduler tells pools apart by name alone, so a higher generation under another node's name would hide it.
    - expression: variables.spec.pool.name.startsWith(variables.node + "/")
      message: an agent may write only the pools that are named after its own node
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: devwarden-plugin-slices
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: plugin}
spec:
  policyName: devwarden-plugin-slices
  validationActions: [Deny]
