{{/* Generated from manifests/ by `python -m manifests.generate`. Do not edit. */ -}}
{{- if .Values.components.monitoring }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: devwarden-grafana
  namespace: devwarden-system
  labels:
    app.kubernetes.io/name: devwarden
    grafana_dashboard: "1"
data:
  devwarden.json: |
    {
      "uid": "devwarden", "title": "devwarden", "schemaVersion": 39,
      "time": {"from": "now-6h", "to": "now"}, "refresh": "30s",
      "templating": {"list": [
        {"name": "source", "label": "Data source", "type": "datasource", "query": "prometheus"},
        {
          "name": "resource", "label": "Resource", "type": "query", "refresh": 2,
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "query": "label_values(devwarden_pool_devices, resource)",
          "multi": true, "includeAll": true, "allValue": ".*", "current": {"text": "All", "value": "$__all"}
        }
      ]},
      "panels": [
        {
          "id": 1, "type": "stat", "title": "Devices", "gridPos": {"x": 0, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "short", "color": {"mode": "thresholds"}, "thresholds": {"steps": [{"color": "blue", "value": null}]}}},
          "targets": [
            {
              "refId": "A", "instant": true,
              "expr": "sum(max by (pool) (devwarden_pool_devices{resource=~\"$resource\"}))"
            }
          ]
        },
        {
          "id": 2, "type": "stat", "title": "Used shares", "gridPos": {"x": 4, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "short", "color": {"mode": "thresholds"}, "thresholds": {"steps": [{"color": "blue", "value": null}]}}},
          "targets": [
            {
              "refId": "A", "instant": true,
              "expr": "sum(max by (pool) (devwarden_pool_shares{state=\"used\", resource=~\"$resource\"}))"
            }
          ]
        },
        {
          "id": 3, "type": "stat", "title": "Free shares", "gridPos": {"x": 8, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "short", "color": {"mode": "thresholds"}, "thresholds": {"steps": [{"color": "blue", "value": null}]}}},
          "targets": [
            {
              "refId": "A", "instant": true,
              "expr": "sum(max by (pool) (devwarden_pool_shares{state=\"free\", resource=~\"$resource\"}))"
            }
          ]
        },
        {
          "id": 4, "type": "stat", "title": "Unhealthy or missing", "gridPos": {"x": 12, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "short", "color": {"mode": "thresholds"}, "thresholds": {"steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}}},
          "targets": [
            {
              "refId": "A", "instant": true,
              "expr": "sum(devwarden_plugin_devices{health=~\"Unhealthy|Missing\", resource=~\"$resource\"})"
            }
          ]
        },
        {
          "id": 5, "type": "stat", "title": "Pods without their device", "gridPos": {"x": 16, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "short", "color": {"mode": "thresholds"}, "thresholds": {"steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}}},
          "targets": [
            {
              "refId": "A", "instant": true,
              "expr": "sum(devwarden_lost_holders{resource=~\"$resource\"}) or vector(0)"
            }
          ]
        },
        {
          "id": 6, "type": "stat", "title": "Certificate expires in", "gridPos": {"x": 20, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "s", "color": {"mode": "thresholds"}, "thresholds": {"steps": [{"color": "red", "value": null}, {"color": "green", "value": 1209600}]}}},
          "targets": [
            {
              "refId": "A", "instant": true,
              "expr": "min(devwarden_certificate_expiry_timestamp_seconds) - time()"
            }
          ]
        },
        {
          "id": 7, "type": "timeseries", "title": "Free shares", "gridPos": {"x": 0, "y": 4, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [
            {
              "refId": "A", "legendFormat": "{{ "{{" }}pool}}",
              "expr": "max by (pool) (devwarden_pool_shares{state=\"free\", resource=~\"$resource\"})"
            }
          ]
        },
        {
          "id": 8, "type": "timeseries", "title": "Used, of healthy", "gridPos": {"x": 8, "y": 4, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "percentunit", "min": 0}},
          "targets": [
            {
              "refId": "A", "legendFormat": "{{ "{{" }}pool}}",
              "expr": "max by (pool) (devwarden_pool_shares{state=\"used\", resource=~\"$resource\"}) / (max by (pool) (devwarden_pool_shares{state=\"healthy\", resource=~\"$resource\"}) > 0)"
            }
          ]
        },
        {
          "id": 9, "type": "timeseries", "title": "Devices out of service", "gridPos": {"x": 16, "y": 4, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [
            {
              "refId": "A", "legendFormat": "{{ "{{" }}node}} {{ "{{" }}health}}",
              "expr": "sum by (node, health) (devwarden_plugin_devices{health!=\"Healthy\", resource=~\"$resource\"}) > 0"
            }
          ]
        },
        {
          "id": 10, "type": "timeseries", "title": "Health changes", "gridPos": {"x": 0, "y": 12, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [
            {
              "refId": "A", "legendFormat": "{{ "{{" }}resource}} {{ "{{" }}health}}",
              "expr": "sum by (resource, health) (increase(devwarden_health_changes_total{resource=~\"$resource\"}[$__rate_interval]))"
            }
          ]
        },
        {
          "id": 11, "type": "timeseries", "title": "Holders that lost a device", "gridPos": {"x": 8, "y": 12, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [
            {
              "refId": "A", "legendFormat": "{{ "{{" }}resource}} {{ "{{" }}result}}",
              "expr": "sum by (resource, result) (increase(devwarden_evictions_total{resource=~\"$resource\"}[$__rate_interval]))"
            }
          ]
        },
        {
          "id": 12, "type": "timeseries", "title": "Allocations", "gridPos": {"x": 16, "y": 12, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [
            {
              "refId": "A", "legendFormat": "{{ "{{" }}resource}} {{ "{{" }}result}}",
              "expr": "sum by (resource, result) (increase(devwarden_plugin_allocations_total{resource=~\"$resource\"}[$__rate_interval]))"
            }
          ]
        },
        {
          "id": 13, "type": "timeseries", "title": "Webhook and extender, 99th percentile", "gridPos": {"x": 0, "y": 20, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "s", "min": 0}},
          "targets": [
            {
              "refId": "A", "legendFormat": "{{ "{{" }}path}}",
              "expr": "histogram_quantile(0.99, sum by (path, le) (rate(devwarden_http_request_seconds_bucket[$__rate_interval])))"
            }
          ]
        },
        {
          "id": 14, "type": "timeseries", "title": "Agents, 99th percentile", "gridPos": {"x": 8, "y": 20, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "s", "min": 0}},
          "targets": [
            {
              "refId": "A", "legendFormat": "scan",
              "expr": "histogram_quantile(0.99, sum by (le) (rate(devwarden_plugin_scan_seconds_bucket[$__rate_interval])))"
            },
            {
              "refId": "B", "legendFormat": "Allocate",
              "expr": "histogram_quantile(0.99, sum by (le) (rate(devwarden_plugin_allocate_seconds_bucket[$__rate_interval])))"
            }
          ]
        },
        {
          "id": 15, "type": "timeseries", "title": "Failed reconciles", "gridPos": {"x": 16, "y": 20, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [
            {
              "refId": "A", "legendFormat": "{{ "{{" }}reconciler}}",
              "expr": "sum by (reconciler) (increase(devwarden_reconcile_errors_total[$__rate_interval]))"
            }
          ]
        },
        {
          "id": 16, "type": "timeseries", "title": "Devices held, by namespace", "gridPos": {"x": 0, "y": 28, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [
            {
              "refId": "A", "legendFormat": "{{ "{{" }}holder_namespace}} {{ "{{" }}pool}}",
              "expr": "namespace_pool:devwarden_devices_held:rate5m"
            }
          ]
        },
        {
          "id": 17, "type": "bargauge", "title": "Device-hours in this time range", "gridPos": {"x": 8, "y": 28, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [
            {
              "refId": "A", "legendFormat": "{{ "{{" }}holder_namespace}} {{ "{{" }}pool}}", "instant": true,
              "expr": "sum by (holder_namespace, pool) (increase(device:devwarden_device_seconds:max[$__range])) / 3600"
            }
          ]
        },
        {
          "id": 18, "type": "timeseries", "title": "Load of held GPUs", "gridPos": {"x": 16, "y": 28, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${source}"},
          "fieldConfig": {"defaults": {"unit": "percentunit", "min": 0}},
          "targets": [
            {
              "refId": "A", "legendFormat": "{{ "{{" }}holder_namespace}}/{{ "{{" }}holder_pod}} {{ "{{" }}node}} {{ "{{" }}device}}",
              "expr": "devwarden_gpu_utilization_ratio{holder_pod!=\"\"}"
            },
            {
              "refId": "B", "legendFormat": "{{ "{{" }}holder_namespace}}/{{ "{{" }}holder_pod}} {{ "{{" }}node}} {{ "{{" }}device}}",
              "expr": "1 - rate(devwarden_gpu_idle_seconds_total{holder_pod!=\"\"}[$__rate_interval])"
            }
          ]
        }
      ]
    }
{{- end }}
