apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: prometheus-to-metrics
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: ringtrue}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
          podSelector:
            matchLabels: {app.kubernetes.io/name: prometheus}
      ports:
        - port: exporter
        - port: gateway
        - port: replica
        - port: replica-2
