apiVersion: apps/v1
kind: Deployment
metadata:
  name: rappmcp
  labels:
    app.kubernetes.io/name: rappmcp
spec:
  # More need [cluster] and shared storage; see docs/reference/deploy.md.
  replicas: 1
  # A second pod on another node could not mount the volumes.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: rappmcp
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rappmcp
    spec:
      automountServiceAccountToken: false
      # The Service would add variables named RAPPMCP_*.
      enableServiceLinks: false
      # Above `drain`, plus 30 s in the queue, plus your longest `timeout`.
      terminationGracePeriodSeconds: 180
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise each start opens every private file on the volumes to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: gateway
          image: rappmcp:0.1.0
          args: [serve, --http, "0.0.0.0:8080", --log-format, json]
          ports:
            - name: http
              containerPort: 8080
            - name: metrics
              containerPort: 9464
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          # No subPath, since a file that is mounted by one never changes.
          volumeMounts:
            - { name: config, mountPath: /etc/rappmcp, readOnly: true }
            - { name: secrets, mountPath: /run/secrets/rappmcp, readOnly: true }
            - { name: state, mountPath: /var/lib/rappmcp }
            - { name: worktrees, mountPath: /srv }
      volumes:
        - name: config
          configMap:
            name: rappmcp
        - name: secrets
          secret:
            secretName: rappmcp
            # 0440. Root owns the files, and the gateway reads them through fsGroup.
            defaultMode: 288
        - name: state
          persistentVolumeClaim:
            claimName: rappmcp-state
        - name: worktrees
          persistentVolumeClaim:
            claimName: rappmcp-worktrees
