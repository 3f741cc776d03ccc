# Who may see and export a retailer's customer data.
package exports

default decision := {"allow": false, "reason": "no-rule"}

decision := {"allow": false, "reason": "other-tenant"} if {
	input.resource.tenant != input.subject.tenant
} else := {"allow": true} if {
	input.operation == "export-history.read"
} else := export if {
	input.operation == "customer-segment.export"
} else := {"allow": has_role("support")} if {
	input.operation == "data-subject-access.export"
} else := {"allow": has_role("admin")} if {
	input.operation == "export-destination.register"
}

export := {"allow": false, "reason": "not-an-analyst"} if {
	not has_role("analyst")
} else := {"indeterminate": "input.segment.incomplete"} if {
	not has_consent_record
} else := {"allow": false, "reason": "no-consent"} if {
	not input.inputs.segment.consent
} else := {"pending": "approval.second-required"} if {
	input.inputs.segment.people > 100000
} else := {"allow": true}

has_consent_record if is_boolean(input.inputs.segment.consent)

default has_role(_) := false

has_role(role) if role in input.subject.claims.roles
