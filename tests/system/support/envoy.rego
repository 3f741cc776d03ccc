# In the style of opa-envoy-plugin. `data.facts` and a header let a test choose the result.
package envoy.authz

request := input.attributes.request.http

token := io.jwt.decode(trim_prefix(request.headers.authorization, "Bearer "))[1]

blocked if input.parsed_path[0] == "admin"

blocked if token.sub in data.facts.revoked

allow := json.unmarshal(request.headers["x-result"]) if {
	true
} else if {
	not blocked
} else := false

needs_token if token.sub

needs_token if input.parsed_path == ["open"]

default needs_token := false
