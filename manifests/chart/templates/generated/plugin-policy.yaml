{{/* Generated from manifests/ by `python -m manifests.generate`. Do not edit. */ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: devwarden-plugin
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: plugin
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups:
          - devwarden.io
        apiVersions:
          - '*'
        resources:
          - nodedevices
          - nodedevices/status
        operations:
          - CREATE
          - UPDATE
        scope: '*'
  matchConditions:
    - name: agent
      expression: request.userInfo.username == "system:serviceaccount:devwarden-system:devwarden-plugin"
  validations:
    - expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([]) == [object.metadata.name]
      message: an agent may write only the NodeDevices of its own node
      reason: Forbidden
    - expression: 'oldObject == null ? !has(object.spec) : object.?spec == oldObject.?spec'
      message: an agent may not write spec, which is the administrator's
      reason: Forbidden
    - expression: oldObject == null || object.?status.?summary == oldObject.?status.?summary
      message: an agent may not write status.summary, which is the controller's
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: devwarden-plugin
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: plugin
spec:
  policyName: devwarden-plugin
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: devwarden-plugin-slices
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: plugin
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups:
          - resource.k8s.io
        apiVersions:
          - '*'
        resources:
          - resourceslices
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: '*'
  matchConditions:
    - name: agent
      expression: request.userInfo.username == "system:serviceaccount:devwarden-system:devwarden-plugin"
  variables:
    - name: spec
      expression: '(request.operation == "DELETE" ? oldObject : object).spec'
    - name: node
      expression: variables.spec.?nodeName.orValue("")
  validations:
    - expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([]) == [variables.node]
      message: an agent may write only the ResourceSlices of its own node
      reason: Forbidden
    - expression: variables.spec.driver == "devwarden.io"
      message: an agent may write only the ResourceSlices of the driver devwarden.io
      reason: Forbidden
    - expression: variables.spec.pool.name.startsWith(variables.node + "/")
      message: an agent may write only the pools that are named after its own node
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: devwarden-plugin-slices
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: plugin
spec:
  policyName: devwarden-plugin-slices
  validationActions:
    - Deny
