apiVersion: 1
providers:
  - name: iselwatch
    folder: iselwatch
    type: file
    options:
      path: /var/lib/grafana/dashboards
