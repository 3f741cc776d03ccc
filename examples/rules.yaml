version: export-outage-rules/2026-10-01

public:
  - GET /healthz

operations:
  export-history.read:
    match: GET /tenants/{tenant}/exports
    outage:
      treatment: evaluate_locally
      max_policy_age: 15s    # for the demo; 30m is more usual
      minimum_policy_revision: 41

  customer-segment.export:
    match: POST /tenants/{tenant}/segments/{segment}/exports
    inputs:
      segment: {url: "http://127.0.0.1:8081/internal/segments/{segment}"}
    execution:
      reconcile: "http://127.0.0.1:8081/internal/executions/{execution_id}"
    # A generated client takes a 202 for success, so only a caller that sends "Prefer: respond-async"
    # gets one. To recognise retries, this operation's healthy traffic is stored too.
    outage: {treatment: defer, max_deferral: 4h}

  data-subject-access.export:
    match: POST /tenants/{tenant}/subject-access/{person}
    outage: {treatment: escalate, authority: privacy-officer, deadline: 30d}

  export-destination.register:
    match: POST /tenants/{tenant}/destinations
    outage:
      treatment: reject
      retry_after: 30s
      message: Destinations cannot be added while the policy service is away. Nothing was changed.

authorities:
  privacy-officer:
    members: {claim: groups, contains: privacy-officers, same_tenant: true}
    checklist:
      identity: The requester is the data subject, or acts for them.
      scope: The export holds only that person's data.
