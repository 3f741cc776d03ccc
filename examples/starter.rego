# The smallest useful policy: anyone may read, and nobody may write.
package authz

default decision := {"allow": false, "reason": "read-only"}

decision := {"allow": true} if input.request.method in {"GET", "HEAD"}
