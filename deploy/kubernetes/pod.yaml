# What the pods of the API and the workers have in common.
- op: add
  path: /spec/template/spec/securityContext
  value: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
- op: add
  path: /spec/template/spec/automountServiceAccountToken
  value: false
- op: add
  path: /spec/template/spec/enableServiceLinks
  value: false
- op: add
  path: /spec/template/spec/volumes
  value: [{name: tmp, emptyDir: {}}, {name: home, emptyDir: {}}]
- op: add
  path: /spec/template/spec/containers/0/volumeMounts
  value: [{name: tmp, mountPath: /tmp}, {name: home, mountPath: /home/iselwatch}]
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
- op: add
  path: /spec/template/spec/containers/0/envFrom
  value: [{configMapRef: {name: iselwatch}}, {secretRef: {name: iselwatch-database}}]
