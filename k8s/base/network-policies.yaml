apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: closed-by-default
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: ringtrue}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ray-to-ray
spec:
  podSelector: &ray
    matchLabels: {app.kubernetes.io/part-of: ringtrue}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [head, decider, backbone]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *ray
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: operator-to-head
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: ringtrue, app.kubernetes.io/component: head}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kuberay}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
      ports:
        - port: dashboard
        - port: serve
