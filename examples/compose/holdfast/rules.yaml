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
