replicas: 1
image: nginxinc/nginx-unprivileged:1.28-alpine

holdfast:
  upstreamPort: 8081
  secrets: [exports-api-keys]
  store: {type: sqlite}
  config:
    pdp: {url: "http://exports-pdp:8181/v1/data/exports/decision"}
    upstream: {trusts_headers: true}
    identity: {api_keys_file: /etc/holdfast/secrets/exports-api-keys/api-keys.yaml}
    admin:
      operators: {claim: roles, contains: operator}
  rules: |
    version: example/1
    public:
      - GET /healthz
    operations:
      export.list:
        match: GET /exports
      export.create:
        match: POST /exports
        # Only a caller that sends "Prefer: respond-async" gets a 202. Healthy traffic is stored too.
        outage: {treatment: defer, max_deferral: 4h}
