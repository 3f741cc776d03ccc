# Without this, anything that can reach OPA could replace its policy.
package system.authz

default allow := false

allow if [input.method, input.path] in {
	["GET", ["health"]],
	["POST", ["v1", "data", "exports", "decision"]],
}
