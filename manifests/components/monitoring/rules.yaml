apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: devwarden
  namespace: devwarden-system
  labels: {app.kubernetes.io/name: devwarden}
spec:
  groups:
    - name: devwarden.devices
      rules:
        - alert: DevwardenDeviceOutOfService
          expr: sum by (node, resource) (devwarden_plugin_devices{health=~"Unhealthy|Missing"}) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: A {{ $labels.resource }} device on {{ $labels.node }} is unhealthy or missing.
            description: Run `devwarden devices {{ $labels.resource }} --node {{ $labels.node }}`.
        - alert: DevwardenPoolEmpty
          # Only a pool that had a device: one that was made ahead of its hardware is no incident.
          expr: |
            max by (pool) (devwarden_pool_shares{state="healthy"}) == 0
            and max by (pool) (max_over_time(devwarden_pool_shares{state="healthy"}[1d])) > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: The pool {{ $labels.pool }} has no healthy device left.
            description: Run `devwarden devices {{ $labels.pool }}` and `devwarden doctor`.
        - alert: DevwardenPodWithoutDevice
          expr: max by (resource) (devwarden_lost_holders) > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: A pod has lost its {{ $labels.resource }} device, and has not been moved.
            description: "`devwarden devices {{ $labels.resource }} --held` names it, and its Events say why it stays."
        - alert: DevwardenResourceNotServed
          expr: max by (node, resource) (devwarden_plugin_serving) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The kubelet of {{ $labels.node }} is not being served {{ $labels.resource }}.
            description: Run `devwarden doctor`.
        - alert: DevwardenReportLagging
          expr: max by (node) (devwarden_plugin_report_lag_seconds) > 60
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: The agent on {{ $labels.node }} cannot publish its report, so the node's devices do not count.
            description: The agent's log has the error.
        - alert: DevwardenHostCallBlocked
          expr: max by (node) (devwarden_plugin_blocked_calls) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: A read or write of a device on {{ $labels.node }} does not return.
            description: Run `devwarden devices --node {{ $labels.node }}`, and read the node's kernel log.
        - alert: DevwardenHostUnreadable
          expr: max by (node) (devwarden_plugin_unreadable_files) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The agent on {{ $labels.node }} cannot read some files, so it cannot tell how their devices are.
            description: The agent's log names the files and the error.
    - name: devwarden.parts
      rules:
        - alert: DevwardenPartDown
          expr: max by (component, node) (up{job="devwarden"}) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The {{ $labels.component }} on {{ $labels.node }} does not answer.
            description: Run `devwarden doctor`.
        - alert: DevwardenNoController
          expr: absent(devwarden_controller_leading == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No controller is leading, so no pod is moved off a lost device.
            description: Run `devwarden doctor`.
        - alert: DevwardenCacheStale
          # By component, so that an outage is not one alert for each node.
          expr: max by (component) (devwarden_cache_stale_seconds) > 60
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: A {{ $labels.component }} pod is out of touch with the API server.
            description: "`devwarden_cache_stale_seconds > 0` names the pods, and their logs have the error."
        - alert: DevwardenReconcilesFailing
          expr: sum by (component, reconciler) (rate(devwarden_reconcile_errors_total[10m])) > 0
          for: 20m
          labels: {severity: warning}
          annotations:
            summary: The {{ $labels.component }} keeps failing at {{ $labels.reconciler }}.
            description: Its log has the error.
        - alert: DevwardenSlowAnswers
          expr: |
            histogram_quantile(0.99, sum by (path, le) (rate(devwarden_http_request_seconds_bucket[5m]))) > 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Calls to {{ $labels.path }} take over a second, and their callers give up after two or more.
            description: Check whether the webhook or the extender is short of CPU.
        - alert: DevwardenCertificateExpiring
          # The controller renews with 30 days left.
          expr: max by (certificate) (devwarden_certificate_expiry_timestamp_seconds) - time() < 14 * 24 * 3600
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: The {{ $labels.certificate }} certificate expires within two weeks, and has not been renewed.
            description: Read the controller's log.
    - name: devwarden.usage
      rules:
        # One series for each device and namespace, however often the agent's pod is replaced.
        - record: device:devwarden_device_seconds:max
          expr: max by (node, pool, device, holder_namespace) (devwarden_device_seconds_total)
        - record: namespace_pool:devwarden_devices_held:rate5m
          expr: sum by (holder_namespace, pool) (rate(device:devwarden_device_seconds:max[5m]))
