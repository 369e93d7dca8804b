apiVersion: apps/v1
kind: Deployment
metadata:
  name: iselwatch-worker
  labels: &labels
    app.kubernetes.io/component: worker
spec:
  replicas: 2
  strategy:
    type: Recreate # a rolling update would keep old pods for as long as the new ones wait for the migration
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      terminationGracePeriodSeconds: 300 # SIGTERM lets the running shards finish
      containers:
        - name: worker
          image: iselwatch
          args: [worker, --engine, llc-19, --engine, llc-22, --engine, builtin, -j, "2", --alive-file, /tmp/alive]
          readinessProbe:
            exec:
              command: [sh, -c, "find /tmp/alive -mmin -1 | grep -q ."]
          livenessProbe:
            exec:
              command: [sh, -c, "find /tmp/alive -mmin -10 | grep -q ."]
            initialDelaySeconds: 120
          resources:
            requests: {cpu: "2", memory: 2Gi}
            # For each of the two processes: llvm-reduce (8 GiB), the engine that it waits for (4), and itself (1).
            limits: {memory: 26Gi}
