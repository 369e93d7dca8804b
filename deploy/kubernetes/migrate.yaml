apiVersion: batch/v1
kind: Job
metadata:
  name: iselwatch-migrate
  labels: &labels
    app.kubernetes.io/component: migrate
spec:
  ttlSecondsAfterFinished: 300 # a Job cannot be changed, so the next version needs this one gone
  template:
    metadata:
      labels: *labels
    spec:
      restartPolicy: OnFailure
      containers:
        - name: migrate
          image: iselwatch
          args: [db, upgrade]
