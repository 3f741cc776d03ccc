# The tests' policy. It allows by default, so that a refusal always has a reason in the test.
package test

path := input.request.path

decision := {"allow": false, "reason": "revoked"} if {
	input.subject.id in data.facts.revoked
} else := {"allow": false, "reason": "operation.forbidden"} if {
	input.operation in data.facts.forbidden
} else := {"allow": false, "reason": "admins-only", "revision": 7} if {
	startswith(path, "/admin")
} else := {"allow": false, "reason": "no-consent"} if {
	input.inputs.record.consent == false
} else := {"allow": false, "reason": "too-much"} if {
	input.request.body.amount > 100
} else := {"allow": false, "reason": input.request.query.why[0]} if {
	path == "/echo"
} else := {"pending": "approval.second-required", "allow": true} if {
	path == "/pending"
} else := {"indeterminate": object.get(input.request.query, "cause", ["input.consent.stale"])[0], "allow": true} if {
	path == "/unsure"
} else := "yes" if {
	path == "/unrecognized"
} else := conflicting if {
	path == "/conflict"
} else := {"allow": lookup_says_yes} if {
	path == "/lookup/allowlist"
} else := {"allow": lookup_says_yes == false} if {
	path == "/lookup/blocklist"
} else := {"allow": true, "headers": data.facts.headers} if {
	path != "/undefined"
} else := {"allow": true, "revision": 41} if {
	path != "/undefined"
}

conflicting if path == "/conflict"

conflicting := false if path == "/conflict"

default lookup_says_yes := false

lookup_says_yes if {
	startswith(path, "/lookup/")
	http.send({"method": "GET", "url": data.facts.lookup_url}).body.listed
}
