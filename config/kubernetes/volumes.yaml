# The audit log, each role's state, and the revocations. Losing it makes revoked tokens valid again.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rappmcp-state
  labels:
    app.kubernetes.io/name: rappmcp
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 5Gi }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rappmcp-worktrees
  labels:
    app.kubernetes.io/name: rappmcp
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 10Gi }
