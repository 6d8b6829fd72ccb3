# One monitor, so that all of an installation's series have one `job`.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: ringtrue
spec:
  selector:
    matchLabels: {app.kubernetes.io/part-of: ringtrue}
  podMetricsEndpoints:
    - {port: exporter, interval: 15s}
    - {port: gateway, interval: 15s}
    - {port: replica, interval: 15s}
    - {port: replica-2, interval: 15s}
