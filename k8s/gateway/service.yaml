apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector:
    app.kubernetes.io/part-of: ringtrue
    app.kubernetes.io/component: gateway
  ports:
    - {name: http, port: 8000, targetPort: gateway}
