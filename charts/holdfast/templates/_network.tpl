{{- /* Ports are numbers, because not every Kubernetes resolves the names of a native sidecar's. */ -}}

{{- define "holdfast.service" -}}
{{- $service := .values.service -}}
{{- $scheme := ternary "https" "http" (hasKey .values.config "tls") -}}
{{- $isH2c := and (eq $scheme "http") (eq (dig "upstream" "protocol" "" .values.config | toString | lower) "http2") (ne (toString .values.config.http2) "false") -}}
{{- if $service.enabled -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "holdfast.metadata" (list . ($service.name | default .name)) | nindent 2 }}
  {{- with $service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type }}
  selector: {{- toYaml .selector | nindent 4 }}
  ports:
    - name: {{ $scheme }}
      appProtocol: {{ $service.appProtocol | default (ternary "kubernetes.io/h2c" $scheme $isH2c) | quote }}
      port: {{ int $service.port }}
      targetPort: {{ int .values.ports.proxy }}
{{- end -}}
{{- end -}}

{{- define "holdfast.networkPolicy" -}}
{{- $policy := .values.networkPolicy -}}
{{- if $policy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "holdfast.metadata" (list . .own) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- toYaml .selector | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ int .values.ports.proxy }}}]
      {{- with $policy.proxyFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- if $policy.adminFrom }}
    - ports: [{port: {{ int .values.ports.admin }}}]
      from: {{- toYaml $policy.adminFrom | nindent 8 }}
    {{- end }}
    {{- range $policy.otherPorts }}
    - ports: [{port: {{ int .port }}, protocol: {{ .protocol | default "TCP" }}}]
      {{- with .from }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end -}}
{{- end -}}
