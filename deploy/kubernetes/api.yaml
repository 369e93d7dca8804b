apiVersion: apps/v1
kind: Deployment
metadata:
  name: iselwatch-api
  labels: &labels
    app.kubernetes.io/component: api
spec:
  replicas: 2
  strategy:
    type: Recreate # the old pods are gone before a new one migrates
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      initContainers:
        - name: migrate
          image: iselwatch
          args: [db, upgrade]
          envFrom: [{secretRef: {name: iselwatch-database}}]
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
      containers:
        - name: api
          image: iselwatch
          args: [serve, --host, 0.0.0.0]
          ports:
            - {name: http, containerPort: 8470}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: "/healthz?ready=true", port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: iselwatch-api
spec:
  selector:
    app.kubernetes.io/component: api
  ports:
    - {name: http, port: 8470, targetPort: http}
