# Messages are only hints, so Redis needs no volume.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: iselwatch-redis
  labels: &labels
    app.kubernetes.io/component: redis
spec:
  selector:
    matchLabels: *labels
  strategy:
    type: Recreate
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 999}
      containers:
        - name: redis
          image: redis:7
          args: [redis-server, --save, ""]
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec:
              command: [redis-cli, ping]
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: iselwatch-redis
spec:
  selector:
    app.kubernetes.io/component: redis
  ports:
    - {name: redis, port: 6379, targetPort: redis}
