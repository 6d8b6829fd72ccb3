# A RayCluster cannot be scaled as a Deployment is, so only a whole minAvailable works for its pods.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: decider
spec:
  minAvailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/part-of: ringtrue
      app.kubernetes.io/component: decider
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: backbone
spec:
  minAvailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/part-of: ringtrue
      app.kubernetes.io/component: backbone
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: exporter
spec:
  minAvailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/part-of: ringtrue
      app.kubernetes.io/component: exporter
