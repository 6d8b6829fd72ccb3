# Put your host and its certificate here. Only /v1 is let in: /metrics and /healthz stay inside.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: gateway
spec:
  tls:
    - hosts: [&host calls.example.com]
      secretName: ringtrue-tls
  rules:
    - host: *host
      http:
        paths:
          - path: /v1
            pathType: Prefix
            backend:
              service:
                name: gateway
                port: {name: http}
