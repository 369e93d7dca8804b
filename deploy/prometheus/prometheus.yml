global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: iselwatch
    # The file here is empty. Mount over it one from `iselwatch token create prometheus --scope read`.
    authorization:
      credentials_file: token
    static_configs:
      - targets: ["api:8470"]
