global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: ringtrue
    static_configs:
      - targets: ["127.0.0.1:8000", "127.0.0.1:9464", "127.0.0.1:9465", "127.0.0.1:9466"]
