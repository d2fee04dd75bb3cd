{{/* Generated from manifests/ by `python -m manifests.generate`. Do not edit. */ -}}
{{- if .Values.components.routingPolicy }}
{{- if not (or .Values.components.clientCertificate .Values.components.ownScheduler) }}
{{- if semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version }}
apiVersion: admissionregistration.k8s.io/v1
{{- else }}
apiVersion: admissionregistration.k8s.io/v1beta1
{{- end }}
kind: MutatingAdmissionPolicy
metadata:
  name: devwarden-scheduler
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: scheduler
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups:
          - ''
        apiVersions:
          - v1
        resources:
          - pods
        operations:
          - CREATE
        scope: '*'
  matchConditions:
    - name: other-namespaces
      expression: request.namespace != "devwarden-system"
    - name: left-to-the-default
      expression: object.spec.schedulerName == "default-scheduler" && object.spec.?nodeName.orValue("") == "" && object.metadata.?annotations[?"devwarden.io/route"].orValue("").lowerAscii()
        != "false"
    - name: no-claims
      expression: size(object.spec.?resourceClaims.orValue([])) == 0 && ![object.spec.containers, object.spec.?initContainers.orValue([])].exists(list,
        list.exists(c, c.?resources.?limits.orValue({}).exists(k, k.startsWith("deviceclass.resource.kubernetes.io/"))))
    - name: devices
      expression: '[object.spec.containers, object.spec.?initContainers.orValue([])].exists(list, list.exists(c, c.?resources.?limits.orValue({}).exists(k,
        k.split("/")[0] in ["devwarden.io"])))'
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: '[JSONPatch{op: "add", path: "/spec/schedulerName", value: "devwarden"}]'
{{- end }}
{{- end }}
---
{{- if .Values.components.routingPolicy }}
{{- if not (or .Values.components.clientCertificate .Values.components.ownScheduler) }}
{{- if semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version }}
apiVersion: admissionregistration.k8s.io/v1
{{- else }}
apiVersion: admissionregistration.k8s.io/v1beta1
{{- end }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: devwarden-scheduler
  labels:
    app.kubernetes.io/name: devwarden
    app.kubernetes.io/component: scheduler
spec:
  policyName: devwarden-scheduler
{{- end }}
{{- end }}
