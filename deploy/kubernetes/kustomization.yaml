apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: iselwatch
labels:
  - pairs:
      app.kubernetes.io/name: iselwatch
    includeSelectors: true
resources:
  - api.yaml
  - worker.yaml
  - redis.yaml
configMapGenerator:
  - name: iselwatch
    literals:
      - ISELWATCH_BROKER=redis://iselwatch-redis:6379/0
images:
  - name: iselwatch
    newTag: 0.2.0
patches:
  - path: pod.yaml
    target:
      labelSelector: app.kubernetes.io/component in (api, worker)
