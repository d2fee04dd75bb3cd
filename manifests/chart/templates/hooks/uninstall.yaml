{{/* The agents must restore the nodes while they still run. */ -}}
{{- define "devwarden.uninstall.clusterRules" }}
- {apiGroups: [devwarden.io], resources: [devicepools, nodedevices, powerconfigs, powerprofiles], verbs: [list, delete]}
- {apiGroups: [devwarden.io], resources: [powerconfigs], verbs: [patch]}
- {apiGroups: [""], resources: [nodes], verbs: [list]}
- {apiGroups: [""], resources: [pods], verbs: [list, patch, delete]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [list]}
- {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaimtemplates, resourceslices], verbs: [list, delete]}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [devwarden]
  verbs: [delete]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingadmissionpolicybindings]
  resourceNames: [devwarden-scheduler]
  verbs: [delete]
{{- end -}}

{{- define "devwarden.uninstall.rules" }}
- {apiGroups: [apps], resources: [daemonsets, deployments], verbs: [delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [delete]}
- {apiGroups: [""], resources: [secrets], resourceNames: [devwarden-certificates], verbs: [delete]}
{{- end -}}

{{- include "devwarden.hook" (dict
  "root" .
  "event" "pre-delete"
  "args" (list "uninstall" "--yes" "--for-helm")
  "clusterRules" (include "devwarden.uninstall.clusterRules" .)
  "rules" (include "devwarden.uninstall.rules" .)
) }}
