apiVersion: v1
kind: Service
metadata:
  name: rappmcp
  labels:
    app.kubernetes.io/name: rappmcp
spec:
  selector:
    app.kubernetes.io/name: rappmcp
  ports:
    - { name: http, port: 8080, targetPort: http }
---
# Apart, so that exposing the gateway does not expose its metrics, which need no token.
apiVersion: v1
kind: Service
metadata:
  name: rappmcp-metrics
  labels:
    app.kubernetes.io/name: rappmcp
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: rappmcp
  ports:
    - { name: metrics, port: 9464, targetPort: metrics }
