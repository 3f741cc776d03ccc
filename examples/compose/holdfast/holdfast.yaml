listen: 0.0.0.0:8080
service: exports
rules: rules.yaml

upstream:
  url: http://127.0.0.1:8081
  trusts_headers: true

pdp:
  url: http://pdp:8181/v1/data/exports/decision

identity:
  api_keys_file: api-keys.yaml

store:
  sqlite: /var/lib/holdfast/holdfast.db

admin:
  listen: 127.0.0.1:9090
  operators: {claim: roles, contains: operator}
