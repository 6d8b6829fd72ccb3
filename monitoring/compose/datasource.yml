apiVersion: 1
datasources:
  - name: Prometheus
    type: prometheus
    access: proxy
    url: http://network:9090
    isDefault: true
    jsonData: {timeInterval: 15s}
