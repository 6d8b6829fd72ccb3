apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: clients-to-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: ringtrue, app.kubernetes.io/component: redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/part-of: ringtrue}
            matchExpressions:
              # Any Ray pod may be the one that builds the application, and reads the present size.
              - key: app.kubernetes.io/component
                operator: In
                values: [head, decider, backbone, exporter, gateway]
        # Your own publishers and consumers: both the pod and its namespace need the label.
        - namespaceSelector:
            matchLabels: {ringtrue/redis-client: "true"}
          podSelector:
            matchLabels: {ringtrue/redis-client: "true"}
      ports:
        - port: redis
