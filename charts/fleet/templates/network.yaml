{{- $scheme := include "fleet.scheme" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "fleet.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "fleet.labels" . | nindent 4 }}
  ports:
    - name: {{ $scheme }}
      appProtocol: {{ $scheme }}
      port: {{ int .Values.service.port }}
      targetPort: {{ int .Values.port }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "fleet.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "fleet.labels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ int .Values.port }}}]
      {{- with .Values.networkPolicy.from }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
