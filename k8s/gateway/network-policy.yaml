apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: clients-to-gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: ringtrue, app.kubernetes.io/component: gateway}
  policyTypes: [Ingress]
  ingress:
    - from:
        # Your ingress controller's namespace, and any whose pods call the gateway themselves.
        - namespaceSelector:
            matchLabels: {ringtrue/gateway-client: "true"}
      ports:
        - port: gateway
