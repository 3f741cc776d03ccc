package exports

default decision := {"allow": false, "reason": "not-an-analyst"}

decision := {"allow": true} if {
	input.operation in {"export.list", "export.create"}
	"analyst" in input.subject.claims.roles
}
