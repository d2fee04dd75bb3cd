# It runs before the webhook, which takes a pod of a DRA pool back to the default scheduler.
# From Kubernetes 1.36, `devwarden manifests` and the chart write v1 for both objects.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: devwarden-scheduler
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: scheduler}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
  matchConditions:
    - name: other-namespaces
      expression: request.namespace != "devwarden-system"
    - name: left-to-the-default
      expression: >-
        object.spec.schedulerName == "default-scheduler" && object.spec.?nodeName.orValue("") == "" &&
        object.metadata.?annotations[?"devwarden.io/route"].orValue("").lowerAscii() != "false"
    # Two schedulers could allocate one DRA device twice.
    - name: no-claims
      expression: >-
        size(object.spec.?resourceClaims.orValue([])) == 0 &&
        ![object.spec.containers, object.spec.?initContainers.orValue([])].exists(list, list.exists(c,
        c.?resources.?limits.orValue({}).exists(k, k.startsWith("deviceclass.resource.kubernetes.io/"))))
    # By domain and not by pool: a Node still counts a pool's devices for a while after the pool is deleted.
    - name: devices
      expression: >-
        [object.spec.containers, object.spec.?initContainers.orValue([])].exists(list, list.exists(c,
        c.?resources.?limits.orValue({}).exists(k, k.split("/")[0] in ["devwarden.io"])))
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: '[JSONPatch{op: "add", path: "/spec/schedulerName", value: "devwarden"}]'
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: devwarden-scheduler
  labels: {app.kubernetes.io/name: devwarden, app.kubernetes.io/component: scheduler}
spec:
  policyName: devwarden-scheduler
