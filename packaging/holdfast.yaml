# After a change: holdfast check --config /etc/holdfast/holdfast.yaml, then restart the service.
listen: 127.0.0.1:8080
rules: rules.yaml

upstream:
  url: http://127.0.0.1:8081

pdp:
  url: http://127.0.0.1:8181/v1/data/authz/decision

admin:
  listen: 127.0.0.1:9090

# The service may write only to /var/lib/holdfast, /var/log/holdfast and /run/holdfast.
# A `snapshot` section needs `directory: /var/lib/holdfast/snapshot`.
store:
  sqlite: /var/lib/holdfast/holdfast.db

# Not the journal, which drops lines when they come quickly.
evidence:
  file: /var/log/holdfast/evidence.jsonl
