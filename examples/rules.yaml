version: export-outage-rules/2026-10-01

public:
  - GET /healthz

operations:
  export-history.read:
    match: GET /tenants/{tenant}/exports

  customer-segment.export:
    match: POST /tenants/{tenant}/segments/{segment}/exports
    inputs:
      segment: {url: "http://127.0.0.1:8081/internal/segments/{segment}"}
    outage:
      treatment: reject
      retry_after: 30s
      message: Exports are paused while the policy service is away. Nothing was exported.

  export-destination.register:
    match: POST /tenants/{tenant}/destinations
