# Two servers on one PostgreSQL database. docs/deployment.md has the Secret that they need.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: heatsink
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: heatsink }
  template:
    metadata:
      labels: { app.kubernetes.io/name: heatsink }
    spec:
      automountServiceAccountToken: false
      # Otherwise the Service below would put HEATSINK_* variables of its own in the environment.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: heatsink }
      containers:
        - name: heatsink
          image: registry.example.com/heatsink:0.1.0
          args: [serve, --listen, "0.0.0.0:7380", --public-url, "https://heatsink.example.com"]
          env:
            - { name: HEATSINK_TOKEN_FILE, value: /run/secrets/heatsink/token }
            - { name: HEATSINK_DATABASE_FILE, value: /run/secrets/heatsink/database }
          ports:
            - { name: http, containerPort: 7380 }
          startupProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /health, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secrets, mountPath: /run/secrets/heatsink, readOnly: true }
      volumes:
        - name: secrets
          secret: { secretName: heatsink }
---
apiVersion: v1
kind: Service
metadata:
  name: heatsink
spec:
  selector: { app.kubernetes.io/name: heatsink }
  ports:
    - { name: http, port: 7380, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: heatsink
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: heatsink }
