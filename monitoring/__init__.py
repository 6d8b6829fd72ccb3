"""The dashboard and the alerts. `make monitoring` writes them into k8s/monitoring."""
