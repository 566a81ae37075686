# An application with the proxy beside it. docs/deployment.md has the Secret that it needs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-heatsink
data:
  policy.yaml: |
    rules:
      - match: "product:*"
        maxStale: 1s
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 3
  selector:
    matchLabels: { app.kubernetes.io/name: shop }
  template:
    metadata:
      labels: { app.kubernetes.io/name: shop }
    spec:
      # A sidecar of this form starts before the application and stops after it. It needs Kubernetes 1.29.
      initContainers:
        - name: heatsink
          restartPolicy: Always
          image: registry.example.com/heatsink:0.1.0
          args:
            - proxy
            - redis://redis:6379
            - --listen=127.0.0.1:6380
            - --admin=0.0.0.0:9380
            - --policy=/etc/heatsink/policy.yaml
            - --server=http://heatsink:7380
            - --service=shop
          env:
            - { name: HEATSINK_TOKEN_FILE, value: /run/secrets/heatsink/agent-token }
            - { name: HEATSINK_REDIS_PASSWORD_FILE, value: /run/secrets/heatsink/redis-password }
          ports:
            - { name: heatsink-admin, containerPort: 9380 }
          startupProbe:
            httpGet: { path: /ready, port: heatsink-admin }
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /ready, port: heatsink-admin }
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /health, port: heatsink-admin }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 128Mi }
            limits: { memory: 768Mi }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            # The whole folder: a file that is mounted with subPath never gets the ConfigMap's changes.
            - { name: heatsink-policy, mountPath: /etc/heatsink, readOnly: true }
            - { name: heatsink-secrets, mountPath: /run/secrets/heatsink, readOnly: true }
      containers:
        - name: shop
          image: registry.example.com/shop:1.0.0
          env:
            # The application still signs in to Redis as itself.
            - { name: REDIS_URL, value: "redis://127.0.0.1:6380" }
      volumes:
        - name: heatsink-policy
          configMap: { name: shop-heatsink }
        - name: heatsink-secrets
          secret: { secretName: shop-heatsink }
