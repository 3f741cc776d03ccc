# The intervals here are far shorter than the defaults, so that the demo is short.
listen: 127.0.0.1:8080
rules: rules.yaml

upstream:
  url: http://127.0.0.1:8081
  trusts_headers: true

pdp:
  url: http://127.0.0.1:8181/v1/data/exports/decision
  breaker: {minimum_calls: 4, open_for: 2s}

snapshot:
  url: http://127.0.0.1:8282/policy.tar.gz
  # Nobody holds this key's private half. Use your own; the demo makes a pair for each run.
  public_key_file: bundle.pub
  algorithm: ES256
  interval: 1s

identity:
  api_keys_file: api-keys.yaml

evidence:
  file: evidence.jsonl

admin:
  listen: 127.0.0.1:9090
  operators: {claim: groups, contains: sre}
