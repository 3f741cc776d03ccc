# Reloaded when it changes. A request that matches no operation is asked about as `unclassified`,
# and is rejected in an outage.
version: starter/1

# operations:
#   report.read:
#     match: GET /reports/{id}
#     outage: {treatment: reject, retry_after: 30s}
