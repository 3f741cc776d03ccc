# A policy for opa-envoy-plugin. Under `protocol: envoy`, Holdfast runs it as it is.
package envoy.authz

request := input.attributes.request.http

claims := payload if {
	[scheme, token] := split(request.headers.authorization, " ")
	lower(scheme) == "bearer"
	[valid, _, payload] := io.jwt.decode_verify(token, {"secret": opa.runtime().env.JWT_SECRET, "aud": "orders"})
	valid
}

permitted if request.method == "GET"

permitted if {
	input.parsed_path == ["orders"]
	input.parsed_body.total <= claims.limit
}

allow := {"allowed": true, "headers": {"x-user": claims.sub}} if {
	permitted
} else := {"allowed": false, "body": "That is over your limit.\n"} if {
	claims
} else := {"allowed": false, "http_status": 401, "headers": {"www-authenticate": "Bearer"}}
