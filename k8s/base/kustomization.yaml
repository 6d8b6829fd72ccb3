apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rayservice.yaml
  - exporter.yaml
  - disruption-budgets.yaml
  - network-policies.yaml
