# Scrapes a Gardener on this machine: `prometheus --config.file=config/prometheus.yml`.
# Or copy the job and the rule file into your own configuration. /metrics needs no token.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: gardener  # the rules and the dashboard know the daemon by this name
    static_configs:
      - targets: ["127.0.0.1:7447"]
