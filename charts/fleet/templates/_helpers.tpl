{{- define "fleet.name" -}}
{{ ternary .Release.Name (print .Release.Name "-fleet") (contains "fleet" .Release.Name) }}
{{- end -}}

{{- /* A protected service's networkPolicy.adminFrom admits the fleet by the first label. */ -}}
{{- define "fleet.labels" -}}
app.kubernetes.io/name: holdfast-fleet
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end -}}

{{- define "fleet.metadata" -}}
name: {{ include "fleet.name" . | quote }}
namespace: {{ quote .Release.Namespace }}
labels: {{- include "fleet.labels" . | nindent 2 }}
{{- end -}}

{{- define "fleet.scheme" -}}
{{ ternary "https" "http" (hasKey .Values.config "tls") }}
{{- end -}}

{{- /* fleet.yaml: the user's settings, and the address that must agree with the pod. */ -}}
{{- define "fleet.config" -}}
{{- include "fleet.refusals" . -}}
{{- $host := ternary "[::]" .Values.bindAddress (eq .Values.bindAddress "::") -}}
{{- merge (dict "listen" (printf "%s:%d" $host (int .Values.port))) .Values.config | toYaml -}}
{{- end -}}

{{- /* What the schema cannot see, and would leave a pod that never becomes ready. */ -}}
{{- define "fleet.refusals" -}}
{{- $config := .Values.config -}}
{{- if hasKey $config "listen" -}}
  {{- fail "fleet: the chart sets config.listen, which must agree with the pod. Use port and bindAddress." -}}
{{- end -}}
{{- if and (dig "tls" "client_ca_file" "" $config) (dig "tls" "require_client_certificate" true $config) -}}
  {{- fail "fleet: the kubelet's probes have no certificate. Set config.tls.require_client_certificate to false." -}}
{{- end -}}
{{- $seen := dict -}}
{{- range ternary $config.services (list $config.services) (kindIs "slice" $config.services) -}}
  {{- if hasKey $seen (toString .name) }}{{ fail (printf "fleet: two services are named %v." .name) }}{{ end -}}
  {{- $_ := set $seen (toString .name) true -}}
{{- end -}}
{{- range $key := list "secrets" "configMaps" -}}
  {{- range regexFindAll (printf `"/etc/holdfast/%s/[^/"$]+/` (lower $key)) (toJson $config) -1 -}}
    {{- if not (has (base .) (get $.Values $key | default list)) -}}
      {{- fail (printf "fleet: config names a file of %s, which is not mounted. Add it to %s." (base .) $key) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if contains "{{" (toJson $config) -}}
  {{- fail "fleet: config is not a template. Write the value out, or read it from `env` with ${NAME}." -}}
{{- end -}}
{{- end -}}
