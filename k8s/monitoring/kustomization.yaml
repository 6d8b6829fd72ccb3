apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - pod-monitor.yaml
  - prometheus-rule.yaml
  - network-policy.yaml
configMapGenerator:
  - name: ringtrue-dashboard
    files: [ringtrue.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"} # what Grafana's sidecar looks for
