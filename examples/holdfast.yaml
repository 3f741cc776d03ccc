listen: 127.0.0.1:8080
rules: rules.yaml

upstream:
  url: http://127.0.0.1:8081

pdp:
  url: http://127.0.0.1:8181/v1/data/exports/decision
  # Quicker than the defaults, so that the demo is short.
  breaker: {minimum_calls: 4, open_for: 2s}

identity:
  api_keys_file: api-keys.yaml

evidence:
  file: evidence.jsonl

admin:
  listen: 127.0.0.1:9090
